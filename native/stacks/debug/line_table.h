/* A unit's table of source files and lines, of DWARF 2 to 5. libdw stores and sorts all its rows
 * before it gives even a file's name, and passes over the checksums. Here the rows stay where they
 * are, and an index says where to start decoding them. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/code/elf_file.h"

#define MD5_BYTES 16

struct line_table;

/* `file` holds the unit. NULL if the table is missing or its header is damaged. */
struct line_table *line_table_open(struct elf_file *file, Dwarf_Die *unit);
void line_table_close(struct line_table *table);

/* The numbers of its files are below this. */
size_t line_table_file_count(const struct line_table *table);
/* With its folder, as libdw gives it; NULL for a number that is no file's. It lasts with the table.
 */
const char *line_table_file(struct line_table *table, uint64_t number);
/* NULL if the compiler gave none. */
const uint8_t *line_table_checksum(const struct line_table *table, uint64_t number);

struct line_row {
    uint64_t address, file;
    uint32_t line;
};

/* False if no row covers the address. */
bool line_table_find(struct line_table *table, uint64_t address, struct line_row *out);
/* Whether its rows are damaged, in which case it gives none. */
bool line_table_is_damaged(struct line_table *table);
