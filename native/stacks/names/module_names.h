/* Names the code of one ELF file from the best source that it has: Go's table, debug information,
 * symbols, relocations for a PLT stub, or else the start of the function in the unwind table. */
#pragma once

#include "stacks/code/elf_file.h"
#include "stacks/code/source_line.h"
#include "stacks/code/symbols.h"
#include "stacks/debug/debug_data.h"

struct code_names {
    /* The function, then those inlined into it, inward. Never empty. */
    ARRAY(const char *) names;
    bool is_main;
};

struct module_names;

/* Takes over the file, which is NULL if it could not be read. `path` is where it was. */
struct module_names *module_names_open(struct elf_file *file, const char *path,
                                       struct debug_search *search);
void module_names_close(struct module_names *module);

/* What is at an offset in the file. Free the array. The names last as long as the module. */
struct code_names module_names_at(struct module_names *module, uint64_t offset);

struct code_lines {
    uint64_t address, function_start;       /* As linked; 0 outside the file's segments. */
    ARRAY(struct function_lines) functions; /* For the first of the names; there may be none. */
};

/* Free the array. The paths last as long as the module. */
struct code_lines module_lines_at(struct module_names *module, uint64_t offset);

/* The address and the innermost line of those. */
struct code_position module_position_at(struct module_names *module, uint64_t offset);

/* Code around an offset that is all of one function, though perhaps not all of it. */
struct code_extent {
    uint64_t offset, size;
    bool starts_function; /* Or a cold part or a stub. */
    bool is_in_plt;
};

struct code_extent module_extent_at(struct module_names *module, uint64_t offset);

struct code_offsets {
    ARRAY(uint64_t) all;
};

/* Where the inlined calls of a function are entered, given its symbol or the name that stacks show.
 * Free the array. */
struct code_offsets module_inlined_calls(struct module_names *module, const char *name);

/* NULL if it could not be read. */
struct elf_file *module_file(struct module_names *module);
/* The .debug_frame in its separate debug file, or NULL. */
const Elf_Data *module_separate_debug_frame(struct module_names *module);
/* The file that has its debug information, and the index of that, which is NULL without any. */
struct elf_file *module_debug_file(struct module_names *module);
struct scopes *module_scopes(struct module_names *module);
/* NULL if the file could not be read. */
struct debug_data *module_debug_data(struct module_names *module);
/* Its own and those of its debug file. */
const struct symbols *module_symbols(struct module_names *module);
/* The name that stacks show for one of them, going by symbols alone. To be freed. */
char *module_symbol_name(struct module_names *module, const struct symbol *symbol);
