/* The first pass over a batch: it fetches each record's code through the I1 cache, and lays out
 * what the second pass needs to know of each word of the addresses. */
#pragma once

#include "analyses/simulation/simulation.h"

struct fetch_miss {
    uint64_t line;
    uint32_t record;
    uint32_t word;       /* The first that comes after it. */
    uint8_t instruction; /* The first to reach into the line. */
};

/* It lasts until the next batch. */
struct fetched {
    ARRAY(struct fetch_miss) misses;
    ARRAY(uint8_t) rooms;        /* For each word: see lru_hits. 0 if there is no short cut. */
    ARRAY(uint32_t) first_words; /* For each record, and one more. */
};

struct fetches;

/* The geometry must be valid. */
struct fetches *fetches_create(struct cache_geometry i1, uint32_t d1_line_bytes);
const struct fetched *fetches_run(struct fetches *fetches, const struct stream_batch *batch);

#define FETCHED_STRIDE 128

/* The record that a word belongs to, which is that at `stride_start` or a later one. That moves on
 * by whole strides, and the last steps take no branches. */
static inline uint32_t fetched_record_of(const struct fetched *fetched, uint32_t word,
                                         uint32_t *stride_start)
{
    const uint32_t *first_words = fetched->first_words.items;
    while (first_words[*stride_start + FETCHED_STRIDE] <= word)
        *stride_start += FETCHED_STRIDE;
    uint32_t record = *stride_start;
#pragma GCC unroll 8
    for (uint32_t step = FETCHED_STRIDE / 2; step > 0; step /= 2)
        record += -(uint32_t)(first_words[record + step] <= word) & step;
    return record;
}
