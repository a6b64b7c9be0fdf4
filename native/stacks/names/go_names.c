#include "stacks/names/go_names.h"

#include "stacks/names/spelling.h"

bool go_add_names(const struct go_table *table, uint64_t address, struct code_names *found)
{
    struct go_function function;
    if (!go_function_at(table, address, &function))
        return false;
    struct go_calls calls = {0};
    go_calls_at(&function, address, &calls);
    for (size_t index = calls.all.count; index-- > 0;)
        ARRAY_PUSH(&found->names, calls.all.items[index].name);
    ARRAY_FREE(&calls.all);
    return true;
}

bool go_add_lines(const struct go_table *table, struct source_files *files,
                  struct code_lines *found)
{
    struct go_function function;
    if (!go_function_at(table, found->address, &function))
        return false;
    struct go_calls calls = {0};
    go_calls_at(&function, found->address, &calls);
    for (size_t index = calls.all.count; index-- > 0;) {
        const struct go_call *call = &calls.all.items[index];
        const char *file = source_files_path(files, NULL, call->file);
        ARRAY_PUSH(&found->functions,
                   (struct function_lines){{file, call->line}, {file, call->start_line}});
    }
    found->function_start = function.start;
    ARRAY_FREE(&calls.all);
    return true;
}

static bool is_shown_as(const struct go_call *call, const char *name)
{
    AUTO_FREE char *shown = foldable(call->name);
    return strcmp(shown, name) == 0;
}

/* A call is entered at the first of its instructions. */
static void add_calls_in(const struct go_function *function, const char *name,
                         struct code_offsets *found)
{
    struct go_calls calls = {0};
    struct map seen = {0};
    for (uint64_t address = function->start; address < function->end;
         address = go_inlining_end(function, address)) {
        go_calls_at(function, address, &calls);
        for (const struct go_call *call = calls.all.items;
             call->number && !map_get(&seen, call->number); call++) {
            uint64_t offset;
            map_put(&seen, call->number, true);
            if (is_shown_as(call, name) &&
                elf_file_offset_of(function->table->file, address, &offset))
                ARRAY_PUSH(&found->all, offset);
        }
    }
    map_free(&seen);
    ARRAY_FREE(&calls.all);
}

void go_add_inlined_calls(const struct go_table *table, const char *name,
                          struct code_offsets *found)
{
    for (size_t index = 0; index < table->function_count; index++) {
        struct go_function function;
        if (go_function_numbered(table, index, &function))
            add_calls_in(&function, name, found);
    }
}
