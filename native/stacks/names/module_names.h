/* Names the code of one ELF file from the best source that it has: debug information, symbols,
 * relocations for a PLT stub, or else the start of the function in the unwind table. */
#pragma once

#include "stacks/elf_file.h"

struct code_names {
    ARRAY(char *) names; /* The function, then those inlined into it, inward. Never empty. */
    bool is_main;
};

struct module_names;

/* Takes over the file, which is NULL if it could not be read. `path` is where it was. */
struct module_names *module_names_open(struct elf_file *file, const char *path,
                                       const char *debug_directories);
void module_names_close(struct module_names *module);

/* What is at an offset in the file. */
struct code_names module_names_at(struct module_names *module, uint64_t offset);
void code_names_free(struct code_names *names);
