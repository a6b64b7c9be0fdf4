/* All the debug information of one module, wherever and in whichever form it is kept. Opening never
 * fails: what exists and cannot be read is reported to the search, and then looks absent. */
#pragma once

#include "stacks/debug/debug_files.h"
#include "stacks/debug/line_table.h"
#include "stacks/debug/sections.h"
#include "stacks/debug/split_units.h"

struct debug_data {
    struct debug_search *search;
    struct elf_file *module;
    char *path; /* Where the module was. */

    struct debug_file separate, common;
    struct build_id common_id;
    struct elf_file *embedded;   /* From .gnu_debugdata, if there is no separate file. */
    Dwarf *dwarf, *common_dwarf; /* The first is NULL if there is none that can be read. */
    struct split_units split;
    ARRAY(struct line_table *) line_tables; /* Those that were asked for; NULL for none. */
    struct map line_table_numbers;          /* By the address of a unit's entry in memory. */
};

/* Finds the separate file, and reads no DWARF yet. The module must outlast the result. */
struct debug_data *debug_data_find(struct debug_search *search, struct elf_file *module,
                                   const char *path);
/* The second step, to be taken once. */
void debug_data_read(struct debug_data *data);
/* Takes NULL too. */
void debug_data_close(struct debug_data *data);

/* The file with the DWARF, which may be the module. */
struct elf_file *debug_data_holder(const struct debug_data *data);
/* The file with further symbols, or NULL. */
struct elf_file *debug_data_symbols(const struct debug_data *data);

/* As dwarf_formref_die, which misses the types in a .dwp. */
bool debug_data_follow(struct debug_data *data, Dwarf_Attribute *reference, Dwarf_Die *out);
/* Comes before libdw is asked for a list of locations, which it must not be after false. */
bool debug_data_read_locations(struct debug_data *data);
/* NULL if the unit has none that can be read, or is the part in a .dwo. */
struct line_table *debug_data_line_table(struct debug_data *data, Dwarf_Die *unit);
/* Reports the unit's line table if that is damaged. */
void debug_data_check_lines(struct debug_data *data, Dwarf_Die *unit);
