#include "support/map.h"

#include "support/memory.h"

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : 16;
    map->entries = allocate(map->capacity * sizeof(*map->entries));
    MAP_FOR_EACH(entry, &old)
        *map_probe(map, entry->key) = *entry;
    free(old.entries);
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    ASSERT(value != 0);
    if (3 * map->count >= 2 * map->capacity)
        grow(map);
    struct map_entry *entry = map_probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
}

void map_remove(struct map *map, uint64_t key)
{
    const struct map_entry *entry = map->count ? map_probe(map, key) : NULL;
    if (!entry || !entry->value)
        return;
    size_t mask = map->capacity - 1, hole = entry - map->entries;
    /* Entries that probed past the hole move back into it, so no tombstones are needed. */
    for (size_t next = (hole + 1) & mask; map->entries[next].value; next = (next + 1) & mask) {
        size_t home = hash_to_index(map->entries[next].key, map->capacity);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->entries[hole] = map->entries[next];
            hole = next;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_remove_range(struct map *map, uint64_t start, uint64_t end,
                      void (*drop)(uint64_t key, uint64_t value))
{
    /* A removal may move a later entry into the place. */
    for (struct map_entry *entry = map->entries; entry && entry < map->entries + map->capacity;) {
        if (!entry->value || entry->key < start || entry->key >= end) {
            entry++;
            continue;
        }
        if (drop)
            drop(entry->key, entry->value);
        map_remove(map, entry->key);
    }
}

void *map_object(struct map *map, uint64_t key, size_t size)
{
    void *object = (void *)map_get(map, key);
    if (!object)
        map_put(map, key, (uint64_t)(object = allocate(size)));
    return object;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}
