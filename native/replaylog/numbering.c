#include "replaylog/numbering.h"

#include <xxhash.h>

bool numbering_add(struct numbering *numbering, const void *content, size_t size, uint32_t *number)
{
    XXH128_hash_t hash = XXH3_128bits(content, size);
    *number = map_get(&numbering->numbers, hash.low64);
    if (*number && numbering->high_halves.items[*number - 1] == hash.high64)
        return false;
    ARRAY_PUSH(&numbering->high_halves, hash.high64);
    *number = numbering->high_halves.count;
    map_put(&numbering->numbers, hash.low64, *number);
    return true;
}

void numbering_free(struct numbering *numbering)
{
    map_free(&numbering->numbers);
    ARRAY_FREE(&numbering->high_halves);
}
