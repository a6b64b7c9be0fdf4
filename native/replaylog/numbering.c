#include "replaylog/numbering.h"

#include <xxhash.h>

uint32_t numbering_find(const struct numbering *numbering, struct content_hash hash)
{
    uint32_t number = map_get(&numbering->numbers, hash.low);
    return number && numbering->high_halves.items[number - 1] == hash.high ? number : 0;
}

struct content_hash content_hash_of(const void *content, size_t size)
{
    XXH128_hash_t hash = XXH3_128bits(content, size);
    return (struct content_hash){hash.low64, hash.high64};
}

bool numbering_add(struct numbering *numbering, const void *content, size_t size, uint32_t *number)
{
    return numbering_add_hash(numbering, content_hash_of(content, size), number);
}

bool numbering_add_hash(struct numbering *numbering, struct content_hash hash, uint32_t *number)
{
    *number = numbering_find(numbering, hash);
    if (*number)
        return false;
    ARRAY_PUSH(&numbering->high_halves, hash.high);
    *number = numbering->high_halves.count;
    map_put(&numbering->numbers, hash.low, *number);
    return true;
}

uint32_t numbering_skip(struct numbering *numbering)
{
    ARRAY_PUSH(&numbering->high_halves, 0);
    return numbering->high_halves.count;
}

void numbering_free(struct numbering *numbering)
{
    map_free(&numbering->numbers);
    ARRAY_FREE(&numbering->high_halves);
}
