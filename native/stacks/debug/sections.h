/* DWARF's sections in an ELF file. They go by the name after `.debug_` or `.zdebug_`. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/code/byte_reader.h"
#include "stacks/code/elf_file.h"

/* NULL for a section that is not DWARF's, or has no content. */
const char *debug_section_name(const struct elf_file *file, Elf_Scn *section);
/* The first of that name, or NULL. */
Elf_Scn *debug_section(const struct elf_file *file, const char *name);
Elf_Data *debug_section_data(struct elf_file *file, const char *name);

/* Empty for NULL. */
static inline struct byte_reader section_reader(const Elf_Data *data)
{
    const uint8_t *bytes = data ? data->d_buf : (const uint8_t *)"";
    return (struct byte_reader){.at = bytes, .end = bytes + (data ? data->d_size : 0)};
}

/* For one that debug_sections_unpack leaves, before libdw looks into it. It may be absent. */
struct error *debug_section_read(struct elf_file *file, const char *name);

/* Reads and decompresses all that the names and lines of code need. */
struct error *debug_sections_unpack(struct elf_file *file);
/* Also opens them with libdw. End the result before closing the file. */
struct error *debug_sections_begin(struct elf_file *file, Dwarf **out);

#define FOR_EACH_UNIT(entry, dwarf) \
    for (Dwarf_Die unit_entry = {0}, *entry = &unit_entry; next_unit(dwarf, entry);)

/* Goes on from a zeroed entry to that of each unit whose kind libdw knows. */
bool next_unit(Dwarf *dwarf, Dwarf_Die *entry);

typedef ARRAY(uint8_t) byte_list;
void append_leb128(byte_list *bytes, uint64_t number);

/* Where in a unit's header the offset of its abbreviations is. */
static inline size_t abbreviations_field(unsigned version, unsigned offset_size)
{
    return (offset_size == 8 ? 12 : 4) + (version < 5 ? 2 : 4);
}
