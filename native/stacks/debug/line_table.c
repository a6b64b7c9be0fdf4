#include "stacks/debug/line_table.h"

#include <dwarf.h>

#include "stacks/code/byte_reader.h"
#include "stacks/code/ranges.h"
#include "stacks/debug/sections.h"

#define ROWS_IN_STRETCH 32

/* A file or a folder. */
struct listed_path {
    const char *name;
    uint64_t folder;
    const uint8_t *md5;
    char *joined; /* With the folder's name, at first need. */
};
typedef ARRAY(struct listed_path) listed_paths;

/* The line program's registers, and the rest of it. */
struct cursor {
    struct line_row row;
    struct byte_reader reader;
};

struct line_table {
    listed_paths folders, files;
    struct byte_reader program;
    uint8_t address_step, line_range, opcode_base;
    int8_t line_base;
    const uint8_t *operand_counts; /* From opcode 1. */

    bool is_indexed, is_damaged;
    struct ranges stretches;
    ARRAY(struct cursor) starts; /* Of each stretch, after its first row. */
};

struct header_reader {
    struct byte_reader bytes;
    size_t offset_size;
    const Elf_Data *strings, *line_strings;
};

static struct byte_reader take_part(struct byte_reader *reader, uint64_t size)
{
    const uint8_t *start = skip_bytes(reader, size);
    return (struct byte_reader){start ?: reader->end, reader->at, reader->failed};
}

static const char *read_string_in(struct header_reader *header, const Elf_Data *section)
{
    uint64_t offset = read_fixed(&header->bytes, header->offset_size);
    struct byte_reader strings = section_reader(section);
    skip_bytes(&strings, offset);
    const char *text = read_string(&strings);
    header->bytes.failed |= strings.failed;
    return text;
}

static void read_field(struct header_reader *header, uint64_t content, uint64_t form,
                       struct listed_path *path)
{
    static const uint8_t no_md5[MD5_BYTES];
    struct byte_reader *bytes = &header->bytes;
    const char *text = NULL;
    const uint8_t *md5 = NULL;
    uint64_t number = 0;
    if (form == DW_FORM_string)
        text = read_string(bytes);
    else if (form == DW_FORM_strp || form == DW_FORM_line_strp)
        text =
            read_string_in(header, form == DW_FORM_strp ? header->strings : header->line_strings);
    else if (form == DW_FORM_udata)
        number = read_leb128(bytes);
    else if (form == DW_FORM_data1 || form == DW_FORM_data2)
        number = read_fixed(bytes, form == DW_FORM_data1 ? 1 : 2);
    else if (form == DW_FORM_data4 || form == DW_FORM_data8)
        number = read_fixed(bytes, form == DW_FORM_data4 ? 4 : 8);
    else if (form == DW_FORM_data16)
        md5 = skip_bytes(bytes, MD5_BYTES);
    else if (form == DW_FORM_block)
        skip_bytes(bytes, read_leb128(bytes));
    else
        bytes->failed = true;

    if (content == DW_LNCT_path)
        path->name = text;
    else if (content == DW_LNCT_directory_index)
        path->folder = number;
    else if (content == DW_LNCT_MD5 && md5 && memcmp(md5, no_md5, MD5_BYTES) != 0)
        path->md5 = md5;
}

/* A list of DWARF 5, which begins with the format of its entries. */
static void read_described_paths(struct header_reader *header, listed_paths *paths)
{
    struct byte_reader *bytes = &header->bytes;
    uint64_t field_count = read_fixed(bytes, 1);
    const struct byte_reader format = *bytes;
    for (uint64_t number = 0; number < 2 * field_count; number++)
        read_leb128(bytes);
    for (uint64_t left = read_leb128(bytes); left && !bytes->failed; left--) {
        struct byte_reader fields = format;
        struct listed_path path = {0};
        for (uint64_t field = 0; field < field_count; field++) {
            uint64_t content = read_leb128(&fields);
            read_field(header, content, read_leb128(&fields), &path);
        }
        bytes->failed |= !path.name;
        ARRAY_PUSH(paths, path);
    }
}

/* Before DWARF 5, folder 0 is the compiler's own and there is no file 0. */
static void read_plain_paths(struct byte_reader *bytes, Dwarf_Die *unit, struct line_table *table)
{
    const char *name = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &(Dwarf_Attribute){0}));
    do
        ARRAY_PUSH(&table->folders, (struct listed_path){.name = name});
    while (*(name = read_string(bytes)));
    ARRAY_PUSH(&table->files, (struct listed_path){0});
    while (*(name = read_string(bytes))) {
        ARRAY_PUSH(&table->files, (struct listed_path){.name = name, .folder = read_leb128(bytes)});
        read_leb128(bytes); /* Its date. */
        read_leb128(bytes); /* Its size. */
    }
}

static bool read_header(struct line_table *table, struct elf_file *file, Dwarf_Die *unit)
{
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &(Dwarf_Attribute){0}), &offset) != 0)
        return false;
    struct byte_reader section = section_reader(debug_section_data(file, "line"));
    skip_bytes(&section, offset);
    uint64_t size = read_fixed(&section, 4);
    struct header_reader header = {.offset_size = size == UINT32_MAX ? 8 : 4,
                                   .strings = debug_section_data(file, "str"),
                                   .line_strings = debug_section_data(file, "line_str")};
    struct byte_reader *program = &table->program, *bytes = &header.bytes;
    *program = take_part(&section, size == UINT32_MAX ? read_fixed(&section, 8) : size);
    uint64_t version = read_fixed(program, 2);
    skip_bytes(program, version >= 5 ? 2 : 0); /* The sizes of addresses and of segments. */
    *bytes = take_part(program, read_fixed(program, header.offset_size));
    table->address_step = read_fixed(bytes, 1);
    skip_bytes(bytes,
               version >= 4 ? 2 : 1); /* Operations in an instruction; whether rows are steps. */
    table->line_base = (int8_t)read_fixed(bytes, 1);
    table->line_range = read_fixed(bytes, 1);
    table->opcode_base = read_fixed(bytes, 1);
    table->operand_counts = skip_bytes(bytes, table->opcode_base - 1);
    if (version >= 5) {
        read_described_paths(&header, &table->folders);
        read_described_paths(&header, &table->files);
    } else {
        read_plain_paths(bytes, unit, table);
    }
    ARRAY_FOR_EACH(path, &table->files)
        bytes->failed |= path->folder >= table->folders.count;
    return !bytes->failed && version >= 2 && version <= 5 && table->line_range;
}

struct line_table *line_table_open(struct elf_file *file, Dwarf_Die *unit)
{
    struct line_table *table = allocate(sizeof(*table));
    if (read_header(table, file, unit))
        return table;
    line_table_close(table);
    return NULL;
}

void line_table_close(struct line_table *table)
{
    ARRAY_FOR_EACH(file, &table->files)
        free(file->joined);
    ARRAY_FREE(&table->files);
    ARRAY_FREE(&table->folders);
    ranges_free(&table->stretches);
    ARRAY_FREE(&table->starts);
    free(table);
}

size_t line_table_file_count(const struct line_table *table)
{
    return table->files.count;
}

const char *line_table_file(struct line_table *table, uint64_t number)
{
    if (number >= table->files.count)
        return NULL;
    struct listed_path *file = &table->files.items[number];
    const char *folder = table->folders.items[file->folder].name;
    if (!file->name || file->name[0] == '/' || !folder)
        return file->name;
    if (!file->joined)
        file->joined = format_text("%s/%s", folder, file->name);
    return file->joined;
}

const uint8_t *line_table_checksum(const struct line_table *table, uint64_t number)
{
    return number < table->files.count ? table->files.items[number].md5 : NULL;
}

enum step {
    STEP_NO_ROW,
    STEP_ROW,
    STEP_SEQUENCE_END
};

static enum step run_extended(struct cursor *cursor)
{
    struct byte_reader operands = take_part(&cursor->reader, read_leb128(&cursor->reader));
    uint64_t opcode = read_fixed(&operands, 1);
    if (opcode == DW_LNE_set_address)
        cursor->row.address = read_fixed(&operands, sizeof(uint64_t));
    cursor->reader.failed |= operands.failed;
    return opcode == DW_LNE_end_sequence ? STEP_SEQUENCE_END : STEP_NO_ROW;
}

static uint64_t advance_of(const struct line_table *table, uint8_t special_opcode)
{
    return (uint64_t)((special_opcode - table->opcode_base) / table->line_range) *
           table->address_step;
}

static inline enum step run_opcode(const struct line_table *table, struct cursor *cursor)
{
    struct byte_reader *reader = &cursor->reader;
    struct line_row *row = &cursor->row;
    uint8_t opcode = *reader->at++;
    if (opcode >= table->opcode_base) {
        row->address += advance_of(table, opcode);
        row->line += table->line_base + (opcode - table->opcode_base) % table->line_range;
        return STEP_ROW;
    }
    switch (opcode) {
    case 0:
        return run_extended(cursor);
    case DW_LNS_copy:
        return STEP_ROW;
    case DW_LNS_advance_pc:
        row->address += read_leb128(reader) * table->address_step;
        break;
    case DW_LNS_const_add_pc:
        row->address += advance_of(table, UINT8_MAX);
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += read_fixed(reader, 2);
        break;
    case DW_LNS_advance_line:
        row->line += read_signed_leb128(reader);
        break;
    case DW_LNS_set_file:
        row->file = read_leb128(reader);
        break;
    default:
        for (unsigned left = table->operand_counts[opcode - 1]; left; left--)
            read_leb128(reader);
    }
    return STEP_NO_ROW;
}

/* STEP_NO_ROW at the end of the program. */
static enum step next_row(const struct line_table *table, struct cursor *cursor)
{
    enum step step = STEP_NO_ROW;
    while (step == STEP_NO_ROW && cursor->reader.at < cursor->reader.end)
        step = run_opcode(table, cursor);
    return step;
}

/* It ends at an address before which there are only its own rows, in order. */
static void add_stretch(struct line_table *table, const struct cursor *start, uint64_t end)
{
    ranges_add(&table->stretches, start->row.address, end, table->starts.count);
    ARRAY_PUSH(&table->starts, *start);
}

static void index_sequence(struct line_table *table, struct byte_reader *program)
{
    struct cursor cursor = {{.file = 1, .line = 1}, *program};
    enum step step = next_row(table, &cursor);
    /* Linkers leave the code that they drop described, at address 0, 1 or -1. */
    bool is_dropped = cursor.row.address <= 1 || cursor.row.address > INT64_MAX;
    while (step == STEP_ROW) {
        struct cursor start = cursor;
        uint64_t end = start.row.address;
        for (unsigned count = 0; count < ROWS_IN_STRETCH && step == STEP_ROW; count++) {
            step = next_row(table, &cursor);
            if (cursor.row.address < end)
                break;
            end = cursor.row.address;
        }
        if (!is_dropped)
            add_stretch(table, &start, end);
    }
    *program = cursor.reader;
}

bool line_table_is_damaged(struct line_table *table)
{
    if (!TAKE(table->is_indexed, true)) {
        struct byte_reader program = table->program;
        while (program.at < program.end && !program.failed)
            index_sequence(table, &program);
        ranges_sort(&table->stretches);
        table->is_damaged = program.failed;
    }
    return table->is_damaged;
}

bool line_table_find(struct line_table *table, uint64_t address, struct line_row *out)
{
    const struct range *stretch =
        line_table_is_damaged(table) ? NULL : ranges_find(&table->stretches, address);
    if (!stretch)
        return false;
    struct cursor cursor = table->starts.items[stretch->value];
    do
        *out = cursor.row;
    while (next_row(table, &cursor) == STEP_ROW && cursor.row.address <= address);
    return true;
}
