#include "stacks/names/lines.h"

#include <dwarf.h>
#include <string.h>

#include "support/memory.h"
#include "support/printable.h"

void source_files_free(struct source_files *files)
{
    MAP_FOR_EACH(entry, &files->paths)
        free((char *)entry->value);
    map_free(&files->paths);
}

/* Takes out each `.`, and each `..` with the folder before it. */
static char *without_dots(char *path)
{
    char *result = allocate(strlen(path) + 2);
    char *floor = result + (path[0] == '/'), *end = floor;
    result[0] = '/';
    for (const char *part; (part = strsep(&path, "/"));) {
        bool goes_up = strcmp(part, "..") == 0;
        if (goes_up && end > floor) {
            const char *slash = memrchr(floor, '/', end - floor - 1);
            end = slash ? floor + (slash + 1 - floor) : floor;
        } else if (part[0] && strcmp(part, ".") != 0) {
            end = stpcpy(stpcpy(end, part), "/");
            floor = goes_up ? end : floor;
        }
    }
    end[end > result ? -1 : 0] = '\0';
    return result;
}

char *written_path(Dwarf_Die *unit, const char *name)
{
    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_comp_dir, &attribute));
    /* libdw has put the folder before some names, and reproducible builds make it relative. */
    size_t length = folder ? strlen(folder) : 0;
    bool is_whole =
        name[0] == '/' || !length || (strncmp(name, folder, length) == 0 && name[length] == '/');
    return is_whole ? format_text("%s", name) : format_text("%s/%s", folder, name);
}

static char *full_path(struct debug_search *search, Dwarf_Die *unit, const char *name)
{
    AUTO_FREE char *path = written_path(unit, name);
    /* Only the disk knows where `..` leads after a symbolic link. */
    bool needs_disk = path[0] == '/' && strstr(path, "/../");
    if (needs_disk && search)
        debug_search_consult(search, CONSULTED_REAL_PATH, path);
    AUTO_FREE char *plain = needs_disk ? realpath(path, NULL) : NULL;
    if (!plain)
        plain = without_dots(path);
    return printable_copy(plain);
}

const char *source_files_path(struct source_files *files, Dwarf_Die *unit, const char *name)
{
    if (!name)
        return NULL;
    if (!map_get(&files->paths, (uint64_t)name))
        map_put(&files->paths, (uint64_t)name, (uint64_t)full_path(files->search, unit, name));
    return (const char *)map_get(&files->paths, (uint64_t)name);
}

struct source_line line_of_address(struct source_files *files, Dwarf_Die *unit, uint64_t address)
{
    struct line_table *table = debug_data_line_table(files->data, unit);
    struct line_row row;
    debug_data_check_lines(files->data, unit);
    if (!table || !line_table_find(table, address, &row))
        return (struct source_line){0};
    return (struct source_line){source_files_path(files, unit, line_table_file(table, row.file)),
                                row.line};
}

const char *numbered_file(struct debug_data *data, Dwarf_Attribute *attribute, Dwarf_Die *unit)
{
    Dwarf_Word number;
    Dwarf_Half version;
    if (dwarf_formudata(attribute, &number) != 0 ||
        !dwarf_cu_die(attribute->cu, unit, &version, NULL, NULL, NULL, NULL, NULL) ||
        (number == 0 && version < 5))
        return NULL;
    struct line_table *table = debug_data_line_table(data, unit);
    if (table)
        return line_table_file(table, number);
    /* libdw knows which table a split unit has. */
    Dwarf_Files *files;
    return dwarf_getsrcfiles(unit, &files, NULL) ? NULL : dwarf_filesrc(files, number, NULL, NULL);
}

static struct source_line line_in_attributes(struct source_files *files, Dwarf_Die *entry,
                                             unsigned file_name, unsigned line_name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word line = 0;
    dwarf_formudata(dwarf_attr_integrate(entry, line_name, &attribute), &line);
    Dwarf_Die unit;
    const char *file =
        numbered_file(files->data, dwarf_attr_integrate(entry, file_name, &attribute), &unit);
    return (struct source_line){source_files_path(files, &unit, file), file ? line : 0};
}

struct source_line line_of_inlined_call(struct source_files *files, Dwarf_Die *call)
{
    return line_in_attributes(files, call, DW_AT_call_file, DW_AT_call_line);
}

struct source_line line_of_declaration(struct source_files *files, Dwarf_Die *function)
{
    return line_in_attributes(files, function, DW_AT_decl_file, DW_AT_decl_line);
}
