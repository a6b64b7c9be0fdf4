#include "stacks/debug/debug_data.h"

#include <dwarf.h>

#include "stacks/debug/supplement.h"

static void report(struct debug_data *data, struct error *error)
{
    debug_search_report(data->search, data->path, error, false);
}

struct debug_data *debug_data_find(struct debug_search *search, struct elf_file *module,
                                   const char *path)
{
    struct debug_data *data = allocate(sizeof(*data));
    *data =
        (struct debug_data){.search = search, .module = module, .path = format_text("%s", path)};
    if (!debug_section(module, "info"))
        data->separate = find_separate_file(search, module, path);
    return data;
}

struct elf_file *debug_data_holder(const struct debug_data *data)
{
    return data->separate.file ?: data->module;
}

struct elf_file *debug_data_symbols(const struct debug_data *data)
{
    return data->separate.file ?: data->embedded;
}

static struct error *begin(struct elf_file *file, Dwarf **out)
{
    supplement_convert_forms(file);
    struct error *error = debug_sections_begin(file, out);
    return error && file->path ? error_wrap(error, "%s", file->path) : error;
}

/* libdw has no error for damaged entries: they just lack children and names. */
static struct error *check_units(Dwarf *dwarf)
{
    Dwarf_CU *unit = NULL;
    Dwarf_Half version;
    Dwarf_Die entry;
    int result;
    while (!(result = dwarf_get_units(dwarf, unit, &unit, &version, NULL, &entry, NULL))) {
        if (!entry.addr)
            return error_new("it has a unit of DWARF %u, of an unknown kind", version);
        if (dwarf_tag(&entry) == DW_TAG_invalid ||
            (dwarf_hasattr(&entry, DW_AT_name) && !dwarf_diename(&entry)))
            return error_new("a unit is damaged");
    }
    if (result > 0 && unit)
        return NULL;
    return error_new("a unit is damaged, or of an unknown version of DWARF");
}

static struct error *begin_all(struct debug_data *data, struct elf_file *file)
{
    TRY(find_common_file(data->search, file, file->path ?: data->path, &data->common,
                         &data->common_id));
    /* libdw would open whatever that one names. */
    if (data->common.file && supplement_link_of(data->common.file).name)
        return error_new("its shared file needs a further one");
    if (data->common.file)
        TRY(begin(data->common.file, &data->common_dwarf));
    TRY(begin(file, &data->dwarf));
    if (drop_children_of_skeletons(file, data->dwarf)) {
        dwarf_end(data->dwarf);
        TRY(debug_sections_begin(file, &data->dwarf));
    }
    if (data->common_dwarf)
        dwarf_setalt(data->dwarf, data->common_dwarf);
    return debug_section(file, "info") ? check_units(data->dwarf) : NULL;
}

void debug_data_read(struct debug_data *data)
{
    struct elf_file *file = debug_data_holder(data);
    if (debug_section(file, "info") || debug_section(file, "frame"))
        report(data, begin_all(data, file));
    if (!data->separate.file)
        report(data, open_embedded_file(data->module, &data->embedded));
    data->split = (struct split_units){
        .search = data->search, .path = data->path, .file = file, .dwarf = data->dwarf};
}

void debug_data_close(struct debug_data *data)
{
    if (!data)
        return;
    ARRAY_FOR_EACH(table, &data->line_tables) {
        if (*table)
            line_table_close(*table);
    }
    ARRAY_FREE(&data->line_tables);
    map_free(&data->line_table_numbers);
    split_units_free(&data->split);
    dwarf_end(data->dwarf);
    dwarf_end(data->common_dwarf);
    debug_file_close(&data->common);
    debug_file_close(&data->separate);
    elf_file_close(data->embedded);
    free(data->path);
    free(data);
}

bool debug_data_follow(struct debug_data *data, Dwarf_Attribute *reference, Dwarf_Die *out)
{
    if (dwarf_formref_die(reference, out))
        return true;
    if (dwarf_whatform(reference) != DW_FORM_ref_sig8)
        return false;
    uint64_t signature;
    memcpy(&signature, reference->valp, sizeof(signature));
    return split_units_type(&data->split, signature, out);
}

bool debug_data_read_locations(struct debug_data *data)
{
    struct elf_file *file = debug_data_holder(data);
    struct error *error = debug_section_read(file, "loclists") ?: debug_section_read(file, "loc");
    bool is_whole = !error;
    report(data, error);
    return is_whole;
}

static struct line_table *open_line_table(const struct debug_data *data, Dwarf_Die *unit)
{
    Dwarf *dwarf = dwarf_cu_getdwarf(unit->cu);
    if (dwarf == data->dwarf)
        return line_table_open(debug_data_holder(data), unit);
    return dwarf == data->common_dwarf ? line_table_open(data->common.file, unit) : NULL;
}

struct line_table *debug_data_line_table(struct debug_data *data, Dwarf_Die *unit)
{
    size_t index = MAP_INDEX(&data->line_table_numbers, (uint64_t)unit->addr, &data->line_tables,
                             open_line_table(data, unit));
    return data->line_tables.items[index];
}

void debug_data_check_lines(struct debug_data *data, Dwarf_Die *unit)
{
    struct line_table *table = debug_data_line_table(data, unit);
    if (table ? line_table_is_damaged(table) : dwarf_hasattr_integrate(unit, DW_AT_stmt_list))
        report(data, error_new("a line table is damaged or missing"));
}
