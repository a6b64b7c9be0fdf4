/* Gives each distinct content a number, from 1 in order of first sight. Contents are told apart by
 * a 128-bit hash and are not kept. A zeroed numbering is empty. */
#pragma once

#include <stdbool.h>

#include "support/array.h"
#include "support/map.h"

struct numbering {
    struct map numbers;          /* By the low half of the hash. */
    ARRAY(uint64_t) high_halves; /* That of number n is at index n - 1. */
};

/* XXH3's. */
struct content_hash {
    uint64_t low, high;
};

/* 0 if the content has none. */
uint32_t numbering_find(const struct numbering *numbering, struct content_hash hash);
struct content_hash content_hash_of(const void *content, size_t size);
/* These are true if the content is new. */
bool numbering_add_hash(struct numbering *numbering, struct content_hash hash, uint32_t *number);
bool numbering_add(struct numbering *numbering, const void *content, size_t size, uint32_t *number);
/* Gives out the next number for a content that is not to be found again. */
uint32_t numbering_skip(struct numbering *numbering);
void numbering_free(struct numbering *numbering);
