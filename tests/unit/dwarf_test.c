/* The readers of line tables and of entries, on those of this very program. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <dwarf.h>

#include "stacks/debug/function_scan.h"
#include "stacks/debug/line_table.h"
#include "stacks/debug/sections.h"

struct program {
    struct elf_file *file;
    Dwarf *dwarf;
};

static int open_program(void **state)
{
    static struct program program;
    program.file = elf_file_from_path("/proc/self/exe");
    assert_null(debug_sections_begin(program.file, &program.dwarf));
    *state = &program;
    return 0;
}

static int close_program(void **state)
{
    struct program *program = *state;
    dwarf_end(program->dwarf);
    elf_file_close(program->file);
    return 0;
}

/* Linkers leave the code that they drop described, near address 0. */
static size_t compare_with_libdw(struct line_table *table, Dwarf_Die *unit)
{
    size_t count = 0;
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
        for (uint64_t address = start; start > 1 && address < end; address++) {
            Dwarf_Line *theirs = dwarf_getsrc_die(unit, address);
            struct line_row ours;
            int line;
            if (dwarf_lineno(theirs, &line) != 0)
                continue;
            assert_true(line_table_find(table, address, &ours));
            assert_int_equal(ours.line, line);
            assert_string_equal(line_table_file(table, ours.file),
                                dwarf_linesrc(theirs, NULL, NULL));
            count++;
        }
    }
    return count;
}

static void lines_and_files_are_those_of_libdw(void **state)
{
    struct program *program = *state;
    size_t count = 0;
    FOR_EACH_UNIT(unit, program->dwarf) {
        struct line_table *table = line_table_open(program->file, unit);
        assert_non_null(table);
        assert_false(line_table_is_damaged(table));
        assert_false(line_table_find(table, 0, &(struct line_row){0}));
        count += compare_with_libdw(table, unit);
        line_table_close(table);
    }
    assert_true(count > 1000);
}

/* Gives whether the table seems whole. */
static bool read_all(struct elf_file *file, Dwarf_Die *unit)
{
    struct line_table *table = line_table_open(file, unit);
    if (!table)
        return false;
    for (size_t number = 0; number <= line_table_file_count(table); number++)
        assert_true(strlen(line_table_file(table, number) ?: "") < file->size);
    struct line_row row;
    for (uint64_t address = 0; address < 1 << 17; address += 61)
        assert_true(!line_table_find(table, address, &row) || row.address <= address);
    bool is_whole = !line_table_is_damaged(table);
    line_table_close(table);
    return is_whole;
}

static void damage_leads_nowhere_else(void **state)
{
    struct program *program = *state;
    Dwarf_Die first = {0};
    assert_true(next_unit(program->dwarf, &first));
    uint8_t *bytes = debug_section_data(program->file, "line")->d_buf;
    uint32_t size;
    memcpy(&size, bytes, sizeof(size));
    unsigned seed = 1, noticed = 0;
    for (int round = 0; round < 3000; round++) {
        uint8_t *byte = bytes + rand_r(&seed) % (round % 2 && size > 64 ? 64 : size);
        uint8_t original = TAKE(*byte, round % 3 ? rand_r(&seed) : 0);
        noticed += !read_all(program->file, &first);
        *byte = original;
    }
    assert_in_range(noticed, 100, 2900);
    assert_true(read_all(program->file, &first));
}

typedef ARRAY(uint64_t) number_list;

static void list_with_libdw(Dwarf_Die *parent, size_t depth, bool enters_calls, number_list *list)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(parent, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        bool is_call = dwarf_tag(&entry) == DW_TAG_inlined_subroutine;
        bool is_function = is_call || dwarf_tag(&entry) == DW_TAG_subprogram;
        if (is_function) {
            ARRAY_PUSH(list, dwarf_dieoffset(&entry));
            ARRAY_PUSH(list, depth);
        }
        if (enters_calls || !is_call)
            list_with_libdw(&entry, depth + is_function, enters_calls, list);
    }
}

static bool list_all(void *context, struct scanned_function *function)
{
    ARRAY_PUSH((number_list *)context, dwarf_dieoffset(&function->entry));
    ARRAY_PUSH((number_list *)context, function->depth);
    return true;
}

static bool list_outer_calls(void *context, struct scanned_function *function)
{
    return list_all(context, function) && !function->is_inlined_call;
}

static void functions_are_those_of_libdw(void **state)
{
    struct program *program = *state;
    for (int enters_calls = 0; enters_calls <= 1; enters_calls++) {
        number_list ours = {0}, theirs = {0};
        FOR_EACH_UNIT(unit, program->dwarf) {
            scan_functions(unit, enters_calls ? list_all : list_outer_calls, &ours);
            list_with_libdw(unit, 0, enters_calls, &theirs);
        }
        assert_true(ours.count > 200);
        assert_int_equal(ours.count, theirs.count);
        assert_memory_equal(ours.items, theirs.items, ours.count * sizeof(uint64_t));
        ARRAY_FREE(&ours);
        ARRAY_FREE(&theirs);
    }
}

static void a_damaged_unit_is_never_left(void **state)
{
    struct program *program = *state;
    Dwarf_Die first = {0};
    assert_true(next_unit(program->dwarf, &first));
    uint8_t *bytes = debug_section_data(program->file, "info")->d_buf;
    uint32_t size;
    memcpy(&size, bytes, sizeof(size));
    unsigned seed = 1;
    for (int round = 0; round < 1000; round++) {
        uint8_t *byte = bytes + rand_r(&seed) % (round % 10 ? size : sizeof(size));
        uint8_t original = TAKE(*byte, rand_r(&seed));
        number_list found = {0};
        scan_functions(&first, list_all, &found);
        ARRAY_FOR_EACH(number, &found)
            assert_true(*number < size + sizeof(size));
        ARRAY_FREE(&found);
        *byte = original;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_and_files_are_those_of_libdw),
        cmocka_unit_test(damage_leads_nowhere_else),
        cmocka_unit_test(functions_are_those_of_libdw),
        cmocka_unit_test(a_damaged_unit_is_never_left),
    };
    return cmocka_run_group_tests(tests, open_program, close_program);
}
