#include "stacks/debug/sections.h"

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

const char *debug_section_name(const struct elf_file *file, Elf_Scn *section)
{
    Elf64_Shdr header = elf_section_header(section);
    if (header.sh_type == SHT_NOBITS || !header.sh_size)
        return NULL;
    const char *name = elf_file_section_name(file, section);
    return after_prefix(name, ".debug_") ?: after_prefix(name, ".zdebug_");
}

static bool is_named(const struct elf_file *file, Elf_Scn *section, const char *name)
{
    return strcmp(debug_section_name(file, section) ?: "", name) == 0;
}

Elf_Scn *debug_section(const struct elf_file *file, const char *name)
{
    FOR_EACH_SECTION(section, file) {
        if (is_named(file, section, name))
            return section;
    }
    return NULL;
}

Elf_Data *debug_section_data(struct elf_file *file, const char *name)
{
    return elf_file_section_data(file, debug_section(file, name));
}

/* No linker has seen a .dwo, so each type unit has its own section. libdw reads only the first. */
static void join_sections(struct elf_file *file, const char *name)
{
    Elf_Scn *first = debug_section(file, name);
    byte_list joined = {0};
    for (Elf_Scn *section = first; section && (section = elf_nextscn(file->elf, section));) {
        if (!is_named(file, section, name))
            continue;
        const Elf_Data *head = elf_file_section_data(file, first);
        const Elf_Data *data = elf_file_section_data(file, section);
        if (!joined.count)
            ARRAY_APPEND(&joined, head->d_buf, head->d_size);
        ARRAY_APPEND(&joined, data->d_buf, data->d_size);
        elf_file_replace_section(file, section, NULL, 0);
    }
    if (joined.count)
        elf_file_replace_section(file, first, elf_file_keep(file, joined.items), joined.count);
}

/* A fifth of an optimised program's DWARF says where variables are, or is of no use to us. */
static bool is_deferred(const char *name)
{
    static const char *const names[] = {"loc",          "loclists",    "macro",    "macinfo",
                                        "aranges",      "names",       "pubnames", "pubtypes",
                                        "gnu_pubnames", "gnu_pubtypes"};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        if (strcmp(name, names[index]) == 0)
            return true;
    }
    return false;
}

static struct error *damage(struct elf_file *file, Elf_Scn *section)
{
    return error_new("its section %s is damaged, or compressed in an unknown way",
                     elf_file_section_name(file, section));
}

struct error *debug_section_read(struct elf_file *file, const char *name)
{
    Elf_Scn *section = debug_section(file, name);
    if (!section)
        return NULL;
    elf_file_read_sections(file, &section, 1);
    return elf_file_section_data(file, section) ? NULL : damage(file, section);
}

struct error *debug_sections_unpack(struct elf_file *file)
{
    ARRAY(Elf_Scn *) needed = {0};
    FOR_EACH_SECTION(section, file) {
        const char *name = debug_section_name(file, section);
        if (name && !is_deferred(name))
            ARRAY_PUSH(&needed, section);
    }
    elf_file_read_sections(file, needed.items, needed.count);
    ARRAY_FREE(&needed);
    FOR_EACH_SECTION(section, file) {
        const char *name = debug_section_name(file, section);
        if (name && !(is_deferred(name) ? elf_file_defer_section(file, section)
                                        : elf_file_section_data(file, section) != NULL))
            return damage(file, section);
    }
    elf_file_section_data(file, elf_file_section(file, ".gnu_debugaltlink"));
    join_sections(file, "info.dwo");
    join_sections(file, "types.dwo");
    return NULL;
}

struct error *debug_sections_begin(struct elf_file *file, Dwarf **out)
{
    *out = NULL;
    TRY(debug_sections_unpack(file));
    *out = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    return *out ? NULL : error_new("%s", dwarf_errmsg(-1));
}

bool next_unit(Dwarf *dwarf, Dwarf_Die *entry)
{
    for (Dwarf_CU *unit = entry->cu;
         dwarf_get_units(dwarf, unit, &unit, NULL, NULL, entry, NULL) == 0;) {
        if (entry->addr)
            return true;
    }
    return false;
}

void append_leb128(byte_list *bytes, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        ARRAY_PUSH(bytes, number | 0x80);
    ARRAY_PUSH(bytes, number);
}
