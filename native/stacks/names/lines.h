/* Source files and lines from a module's debug information. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/code/source_line.h"
#include "stacks/debug/debug_data.h"
#include "support/map.h"

/* Owns the paths in the results. A zeroed one is empty. */
struct source_files {
    struct map paths;            /* By the address of the file's name. */
    struct debug_search *search; /* Is told what the paths depend on; or NULL. */
    struct debug_data *data;     /* Of the units and entries. */
};

void source_files_free(struct source_files *files);

/* libdw's name for a file, after the folder that the compiler ran in. To be freed. */
char *written_path(Dwarf_Die *unit, const char *name);

/* libdw's name for the file that an attribute gives by number, or NULL. The number counts in the
 * unit that holds the attribute, which need not be the entry's, and to which `unit` is set. */
const char *numbered_file(struct debug_data *data, Dwarf_Attribute *attribute, Dwarf_Die *unit);

/* The path to show for a file's name, which must last. It may be relative to the unit, if there is
 * one. NULL for NULL. */
const char *source_files_path(struct source_files *files, Dwarf_Die *unit, const char *name);

/* Also reports the line table if that is damaged. */
struct source_line line_of_address(struct source_files *files, Dwarf_Die *unit, uint64_t address);
struct source_line line_of_inlined_call(struct source_files *files, Dwarf_Die *call);
struct source_line line_of_declaration(struct source_files *files, Dwarf_Die *function);
