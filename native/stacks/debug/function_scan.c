#include "stacks/debug/function_scan.h"

#include <dwarf.h>

#include "stacks/code/byte_reader.h"
#include "support/array.h"
#include "support/map.h"

/* The size of a value: a number of bytes, or one of these. */
enum {
    SIZE_UNKNOWN = -1,
    SIZE_LEB128 = -2,
    SIZE_STRING = -3,
    SIZE_BLOCK = -4,
    SIZE_BLOCK1 = -5,
    SIZE_BLOCK2 = -6,
    SIZE_BLOCK4 = -7,
    SIZE_INDIRECT = -8
};

/* What the entries with one code have in common. */
struct abbreviation {
    int tag;
    bool has_children, has_code;
    ARRAY(int64_t) sizes; /* Of their values. Fixed ones that follow each other are added up. */
};

struct scan {
    function_visitor *visit;
    void *context;
    struct byte_reader reader;
    Dwarf_CU *unit;
    Dwarf_Half version;
    uint8_t address_size, offset_size;
    struct map abbreviations;  /* By code. */
    ARRAY(size_t) open_depths; /* Of the functions around the latest entry, and itself. */
};

static int size_of_form(const struct scan *scan, uint64_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_flag:
    case DW_FORM_data1:
    case DW_FORM_ref1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
        return 2;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sig8:
    case DW_FORM_ref_sup8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_strx1 ... DW_FORM_strx4:
        return (int)(form - DW_FORM_strx1) + 1;
    case DW_FORM_addrx1 ... DW_FORM_addrx4:
        return (int)(form - DW_FORM_addrx1) + 1;
    case DW_FORM_addr:
        return scan->address_size;
    case DW_FORM_ref_addr:
        return scan->version == 2 ? scan->address_size : scan->offset_size;
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return scan->offset_size;
    case DW_FORM_sdata:
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return SIZE_LEB128;
    case DW_FORM_string:
        return SIZE_STRING;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        return SIZE_BLOCK;
    case DW_FORM_block1:
        return SIZE_BLOCK1;
    case DW_FORM_block2:
        return SIZE_BLOCK2;
    case DW_FORM_block4:
        return SIZE_BLOCK4;
    case DW_FORM_indirect:
        return SIZE_INDIRECT;
    default:
        return SIZE_UNKNOWN;
    }
}

static inline void skip_value(struct scan *scan, int64_t size)
{
    struct byte_reader *reader = &scan->reader;
    while (size == SIZE_INDIRECT)
        size = size_of_form(scan, read_leb128(reader));
    if (size >= 0)
        skip_bytes(reader, size);
    else if (size == SIZE_LEB128)
        read_leb128(reader);
    else if (size == SIZE_BLOCK)
        skip_bytes(reader, read_leb128(reader));
    else if (size == SIZE_STRING)
        read_string(reader);
    else if (size == SIZE_UNKNOWN)
        reader->failed = true;
    else
        skip_bytes(reader, read_fixed(reader, 1 << (SIZE_BLOCK1 - size)));
}

/* NULL if the entry's code is not defined. */
static const struct abbreviation *learn(struct scan *scan, uint64_t code, Dwarf_Die entry)
{
    int tag = dwarf_tag(&entry);
    if (tag == DW_TAG_invalid)
        return NULL;
    struct abbreviation *known = map_object(&scan->abbreviations, code, sizeof(*known));
    known->tag = tag;
    known->has_children = dwarf_haschildren(&entry) > 0;
    unsigned name, form;
    for (size_t index = 0; !dwarf_getabbrevattr(entry.abbrev, index, &name, &form, NULL); index++) {
        known->has_code |= name == DW_AT_low_pc || name == DW_AT_ranges || name == DW_AT_entry_pc;
        int size = size_of_form(scan, form);
        int64_t *last = known->sizes.count ? &known->sizes.items[known->sizes.count - 1] : NULL;
        if (size >= 0 && last && *last >= 0)
            *last += size;
        else
            ARRAY_PUSH(&known->sizes, size);
    }
    return known;
}

/* NULL if the unit claims more than its section has. */
static const uint8_t *end_of(Dwarf_Die *unit, size_t offset_size)
{
    const uint8_t *header = (const uint8_t *)unit->addr - dwarf_cuoffset(unit);
    struct byte_reader reader = {.at = header, .end = unit->addr};
    skip_bytes(&reader, offset_size == 8 ? 4 : 0);
    uint64_t size = read_fixed(&reader, offset_size), end = (uint64_t)reader.at + size;
    Dwarf_Die last;
    bool is_inside = end > (uint64_t)unit->addr &&
                     dwarf_die_addr_die(dwarf_cu_getdwarf(unit->cu), (void *)(end - 1), &last) &&
                     last.cu == unit->cu;
    return is_inside ? (const uint8_t *)end : NULL;
}

/* Gives whether to go on to the entries inside it. */
static bool enter(struct scan *scan, const struct abbreviation *known, Dwarf_Die entry,
                  size_t depth)
{
    __auto_type open = &scan->open_depths;
    while (open->count && open->items[open->count - 1] >= depth)
        open->count--;
    bool is_call = known->tag == DW_TAG_inlined_subroutine;
    if (!is_call && known->tag != DW_TAG_subprogram)
        return true;
    struct scanned_function function = {entry, open->count, is_call, known->has_code};
    ARRAY_PUSH(open, depth);
    return scan->visit(scan->context, &function);
}

static void scan_entries(struct scan *scan)
{
    size_t depth = 0, refused_depth = SIZE_MAX;
    do {
        Dwarf_Die entry = {.addr = (void *)scan->reader.at, .cu = scan->unit};
        uint64_t code = read_leb128(&scan->reader);
        if (!code) {
            depth -= depth > 0;
            continue;
        }
        const struct abbreviation *known =
            (void *)map_get(&scan->abbreviations, code) ?: learn(scan, code, entry);
        if (!known)
            return;
        ARRAY_FOR_EACH(size, &known->sizes)
            skip_value(scan, *size);
        if (depth <= refused_depth && !scan->reader.failed)
            refused_depth = enter(scan, known, entry, depth) ? SIZE_MAX : depth;
        depth += known->has_children;
    } while (depth && !scan->reader.failed);
}

void scan_functions(Dwarf_Die *unit, function_visitor *visit, void *context)
{
    struct scan scan = {visit, context, .unit = unit->cu};
    if (!unit->addr || dwarf_cu_info(unit->cu, &scan.version, NULL, NULL, NULL, NULL,
                                     &scan.address_size, &scan.offset_size) != 0)
        return;
    scan.reader = (struct byte_reader){.at = unit->addr, .end = end_of(unit, scan.offset_size)};
    if (scan.reader.end)
        scan_entries(&scan);
    MAP_FOR_EACH(entry, &scan.abbreviations) {
        struct abbreviation *known = (struct abbreviation *)entry->value;
        ARRAY_FREE(&known->sizes);
        free(known);
    }
    map_free(&scan.abbreviations);
    ARRAY_FREE(&scan.open_depths);
}
