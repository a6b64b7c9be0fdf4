#include "stacks/names/sources.h"

#include <dwarf.h>
#include <xxhash.h>

#define MAX_NESTING 100

struct source_walk {
    struct debug_data *data;
    const char *base_name;
    source_visitor *visit;
    void *context;
    struct source_files files;
    struct map seen; /* By the hash of the written path. */
};

static void visit_unit(struct source_walk *walk, Dwarf_Die *unit)
{
    if (dwarf_tag(unit) == DW_TAG_partial_unit || dwarf_tag(unit) == DW_TAG_type_unit)
        return;
    struct line_table *table = debug_data_line_table(walk->data, unit);
    for (size_t index = 0; table && index < line_table_file_count(table); index++) {
        const char *name = line_table_file(table, index);
        if (!name || (walk->base_name && strcmp(basename(name), walk->base_name) != 0))
            continue;
        AUTO_FREE char *written = written_path(unit, name);
        uint64_t key = XXH3_64bits(written, strlen(written));
        if (map_get(&walk->seen, key))
            continue;
        map_put(&walk->seen, key, true);
        struct compiled_source source = {source_files_path(&walk->files, unit, name), written,
                                         line_table_checksum(table, index), dwarf_dieoffset(unit)};
        walk->visit(walk->context, &source);
    }
}

void visit_sources(struct debug_data *data, const char *base_name, source_visitor *visit,
                   void *context)
{
    struct source_walk walk = {
        .data = data, .base_name = base_name, .visit = visit, .context = context};
    FOR_EACH_UNIT(unit, data->dwarf) {
        if (!base_name || strcmp(basename(dwarf_diename(unit) ?: ""), base_name) == 0)
            visit_unit(&walk, unit);
    }
    FOR_EACH_UNIT(unit, data->dwarf) {
        if (!base_name || walk.seen.count)
            break;
        visit_unit(&walk, unit);
    }
    source_files_free(&walk.files);
    map_free(&walk.seen);
}

void visit_go_sources(const struct go_table *table, source_visitor *visit, void *context)
{
    struct source_files files = {0};
    for (size_t at = 0; at < table->files.size;) {
        const char *name = (const char *)table->files.start + at;
        size_t length = strnlen(name, table->files.size - at);
        at += length + 1;
        if (length && at <= table->files.size)
            visit(context, &(struct compiled_source){.path = source_files_path(&files, NULL, name),
                                                     .written = name});
    }
    source_files_free(&files);
}

struct declaration_walk {
    declaration_visitor *visit;
    void *context;
    struct source_files files;
};

/* Only what the entry itself says: a part that it inherits may be of another place. */
static void visit_declaration(struct declaration_walk *walk, Dwarf_Die *entry)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line, column = 0;
    Dwarf_Die unit;
    const char *name = dwarf_formstring(dwarf_attr(entry, DW_AT_name, &attribute));
    if (!name || dwarf_hasattr(entry, DW_AT_artificial) ||
        dwarf_hasattr(entry, DW_AT_declaration) ||
        dwarf_formudata(dwarf_attr(entry, DW_AT_decl_line, &attribute), &line) != 0)
        return;
    dwarf_formudata(dwarf_attr(entry, DW_AT_decl_column, &attribute), &column);
    const char *file =
        numbered_file(walk->files.data, dwarf_attr(entry, DW_AT_decl_file, &attribute), &unit);
    if (file && line)
        walk->visit(walk->context,
                    (struct source_line){source_files_path(&walk->files, &unit, file), line},
                    column, name);
}

static void visit_inside(struct declaration_walk *walk, Dwarf_Die *parent, unsigned depth)
{
    Dwarf_Die entry;
    for (int end = dwarf_child(parent, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            visit_declaration(walk, &entry);
        if (depth < MAX_NESTING &&
            (tag == DW_TAG_namespace || tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block))
            visit_inside(walk, &entry, depth + 1);
    }
}

void visit_declarations(struct debug_data *data, Dwarf_Off unit, declaration_visitor *visit,
                        void *context)
{
    Dwarf_Die entry;
    if (!dwarf_offdie(data->dwarf, unit, &entry))
        return;
    entry = split_units_contents(&data->split, entry);
    struct declaration_walk walk = {.visit = visit, .context = context, .files = {.data = data}};
    visit_inside(&walk, &entry, 0);
    source_files_free(&walk.files);
}
