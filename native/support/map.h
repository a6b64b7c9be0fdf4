/* A hash map from 64-bit keys to 64-bit values other than 0. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint64_t value; /* 0 in a free entry. */
};

struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity; /* A power of two. */
};

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL

/* For a table whose size is a power of two, above 1. */
static inline size_t hash_to_index(uint64_t key, size_t size)
{
    return key * GOLDEN_RATIO >> (64 - __builtin_ctzll(size));
}

/* In a map that has entries: the key's, or the free one where it belongs. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    size_t index = hash_to_index(key, map->capacity);
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->entries[index];
}

/* The key's value, or 0. */
static inline uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? map_probe(map, key)->value : 0;
}

void map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);
/* Removes the keys from `start` to before `end`. `drop`, unless NULL, is told of each. */
void map_remove_range(struct map *map, uint64_t start, uint64_t end,
                      void (*drop)(uint64_t key, uint64_t value));
/* Leaves the map empty and usable. */
void map_free(struct map *map);

/* For a map of pointers: the key's, which a new key gets from `allocate`. */
void *map_object(struct map *map, uint64_t key, size_t size);
/* For a map that numbers an ARRAY's items: the key's index. A new key gets the given item. */
#define MAP_INDEX(map, key, array, ...)                      \
    ({                                                       \
        uint64_t item_number = map_get(map, key);            \
        if (!item_number) {                                  \
            ARRAY_PUSH(array, __VA_ARGS__);                  \
            map_put(map, key, item_number = (array)->count); \
        }                                                    \
        item_number - 1;                                     \
    })

/* The map must not gain or lose keys meanwhile. */
#define MAP_FOR_EACH(entry, map)                                     \
    for (struct map_entry *entry = (map)->entries;                   \
         entry && entry < (map)->entries + (map)->capacity; entry++) \
        if (entry->value)
