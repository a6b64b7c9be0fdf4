#include "stacks/debug/supplement.h"

#include <dwarf.h>

#include "stacks/code/byte_reader.h"
#include "stacks/debug/sections.h"

struct supplement_link supplement_link_of(struct elf_file *file)
{
    Elf_Scn *section = elf_file_section(file, ".gnu_debugaltlink") ?: debug_section(file, "sup");
    bool is_standard = section == debug_section(file, "sup");
    struct supplement_link link = {0};
    if (!section || elf_section_header(section).sh_type == SHT_NOBITS)
        return link;
    struct byte_reader reader = section_reader(elf_file_section_data(file, section));
    if (is_standard) {
        read_fixed(&reader, 2); /* The version. */
        link.is_supplement = read_fixed(&reader, 1);
    }
    const char *name = (const char *)reader.at;
    while (read_fixed(&reader, 1))
        continue;
    uint64_t size = is_standard ? read_leb128(&reader) : (uint64_t)(reader.end - reader.at);
    if (reader.failed || size > (uint64_t)(reader.end - reader.at))
        return (struct supplement_link){.name = ""};
    link.name = link.is_supplement ? NULL : name;
    link.id = (struct build_id){reader.at, size};
    return link;
}

static uint64_t copy_number(struct byte_reader *reader, byte_list *out)
{
    const uint8_t *start = reader->at;
    uint64_t number = read_leb128(reader);
    ARRAY_APPEND(out, start, reader->at - start);
    return number;
}

static void convert_abbreviation(struct byte_reader *reader, byte_list *out)
{
    if (!copy_number(reader, out))
        return;
    copy_number(reader, out); /* The tag. */
    copy_number(reader, out); /* Whether it has children. */
    for (bool goes_on = true; goes_on;) {
        uint64_t name = copy_number(reader, out), form = read_leb128(reader);
        append_leb128(out, form == DW_FORM_ref_sup4   ? DW_FORM_GNU_ref_alt
                           : form == DW_FORM_strp_sup ? DW_FORM_GNU_strp_alt
                                                      : form);
        if (form == DW_FORM_implicit_const)
            copy_number(reader, out);
        goes_on = name || form;
    }
}

/* `moves` leads from each old offset to the new one plus 1. dwz knows only 32-bit DWARF. */
static void move_abbreviations_of_units(const Elf_Data *units, const struct map *moves)
{
    for (struct byte_reader reader = section_reader(units); reader.at < reader.end;) {
        uint8_t *unit = (uint8_t *)reader.at;
        uint64_t size = read_fixed(&reader, 4) + 4;
        size_t field = abbreviations_field(read_fixed(&reader, 2), 4);
        uint32_t offset;
        if (size > (uint64_t)(reader.end - unit) || size < field + sizeof(offset))
            return;
        memcpy(&offset, unit + field, sizeof(offset));
        offset = map_get(moves, offset) - 1;
        memcpy(unit + field, &offset, sizeof(offset));
        reader.at = unit + size;
    }
}

/* The values keep their sizes. The numbers of GNU's forms are longer, so abbreviations move. */
void supplement_convert_forms(struct elf_file *file)
{
    const Elf_Data *old = debug_section(file, "sup") ? debug_section_data(file, "abbrev") : NULL;
    if (!old)
        return;
    byte_list converted = {0};
    struct map moves = {0};
    for (struct byte_reader reader = section_reader(old); reader.at < reader.end;) {
        map_put(&moves, reader.at - (const uint8_t *)old->d_buf, converted.count + 1);
        convert_abbreviation(&reader, &converted);
    }
    move_abbreviations_of_units(debug_section_data(file, "info"), &moves);
    move_abbreviations_of_units(debug_section_data(file, "types"), &moves);
    map_free(&moves);
    elf_file_replace_section(file, debug_section(file, "abbrev"),
                             elf_file_keep(file, converted.items), converted.count);
}
