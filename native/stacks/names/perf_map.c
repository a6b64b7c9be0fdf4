#include "stacks/names/perf_map.h"

static void parse_line(struct perf_map *map, const char *line)
{
    char *after_start, *after_size;
    uint64_t start = strtoull(line, &after_start, 16);
    uint64_t size = strtoull(after_start, &after_size, 16);
    size_t spaces = strspn(after_size, " \t");
    if (after_size > after_start && spaces && after_size[spaces])
        ranges_add(&map->ranges, start, start + size, after_size + spaces - map->text);
}

void perf_map_parse(struct perf_map *map, char *text, size_t size)
{
    *map = (struct perf_map){.text = text};
    for (char *newline; (newline = memrchr(text, '\n', size)); size = newline - text) {
        parse_line(map, newline + 1);
        *newline = '\0';
    }
    parse_line(map, text);
    ranges_sort(&map->ranges);
}

void perf_map_free(struct perf_map *map)
{
    free(map->text);
    ranges_free(&map->ranges);
}

const char *perf_map_find(const struct perf_map *map, uint64_t address)
{
    const struct range *range = ranges_find(&map->ranges, address);
    return range ? map->text + range->value : NULL;
}
