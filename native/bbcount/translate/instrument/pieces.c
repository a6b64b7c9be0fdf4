#include "bbcount/translate/instrument/pieces.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "bbcount/guest/space.h"
#include "support/array.h"
#include "support/lasting.h"
#include "support/map.h"

#define PIECE_LIMIT (1U << (32 - TALLY_PIECE_SHIFT))

static LASTING struct {
    ARRAY(struct piece) all;
    ARRAY(void *) outgrown; /* Batches that are kept may still point into them. */
    /* Each to a number plus 1. */
    struct map by_content, prefixes;
} pieces;

static void grow(void)
{
    __auto_type old = TAKE(pieces.all, (__typeof__(pieces.all)){0});
    ARRAY_RESERVE(&pieces.all, 2 * old.count);
    ARRAY_FOR_EACH(piece, &old)
        ARRAY_PUSH(&pieces.all, *piece);
    ARRAY_PUSH(&pieces.outgrown, old.items);
}

static uint32_t add(const struct piece *piece, struct map *map, uint64_t key)
{
    ASSERT(pieces.all.count < PIECE_LIMIT);
    if (pieces.all.count == pieces.all.capacity)
        grow();
    ARRAY_PUSH(&pieces.all, *piece);
    map_put(map, key, pieces.all.count);
    return pieces.all.count - 1;
}

static uint64_t hash_content(const struct piece *piece, const uint8_t *bytes)
{
    const struct mapping *mapping = space_find(piece->address);
    uint64_t place[] = {piece->address, piece->access_count, 0, 0, 0};
    if (mapping && mapping->blob) {
        place[2] = mapping->blob;
        place[3] = mapping->start - mapping->blob_offset;
        place[4] = (uint64_t)mapping->name;
    }
    return XXH3_64bits_withSeed(bytes, piece->size, XXH3_64bits(place, sizeof(place)));
}

uint32_t pieces_intern(const struct piece *piece, const uint8_t *bytes)
{
    uint64_t key = hash_content(piece, bytes), known = map_get(&pieces.by_content, key);
    if (known)
        return known - 1;
    size_t access_bytes = piece->access_count * sizeof(struct piece_access);
    uint8_t *arrays = allocate(access_bytes + piece->instruction_count);
    struct piece copy = *piece;
    copy.accesses = memcpy(arrays, piece->accesses, access_bytes);
    copy.lengths = memcpy(arrays + access_bytes, piece->lengths, piece->instruction_count);
    return add(&copy, &pieces.by_content, key);
}

uint32_t pieces_prefix(uint32_t number, size_t instruction_count)
{
    uint64_t key = (uint64_t)number << 8 | instruction_count;
    uint64_t known = map_get(&pieces.prefixes, key);
    if (known)
        return known - 1;
    struct piece prefix = pieces.all.items[number];
    while (prefix.instruction_count > instruction_count)
        prefix.size -= prefix.lengths[--prefix.instruction_count];
    while (prefix.access_count > 0 &&
           prefix.accesses[prefix.access_count - 1].instruction >= instruction_count)
        prefix.access_count--;
    prefix.ending = PIECE_GOES_ON;
    return add(&prefix, &pieces.prefixes, key);
}

const struct piece *pieces_all(size_t *count)
{
    *count = pieces.all.count;
    return pieces.all.items;
}

const struct piece *pieces_get(uint32_t number)
{
    return &pieces.all.items[number];
}

size_t stream_piece_count(void)
{
    return pieces.all.count;
}
