/* One cache: sets of lines, of which the one used longest ago makes way.
 *
 * Lines carry the time of their last use and never move, and a table hints at where each is. So a
 * hit takes two loads and a store, and no branch that is hard to predict. */
#pragma once

#include <stdbool.h>

#include "bbcount/guest/geometry.h"
#include "support/error.h"

#define MOST_WAYS 4096
/* A clock's step, which leaves room to add the number of a way. */
#define TICK MOST_WAYS

struct lru_slot {
    uint64_t address; /* 0 if it is empty: no guest has memory there. */
    uint64_t last_use;
};

struct lru {
    struct lru_slot *slots; /* At set * set_stride + way * way_stride. */
    /* By the low bits of a line's number: the slot of the latest such line, counted in words. */
    uint32_t *hints;
    uint64_t hint_mask;
    uint64_t clock;
    uint32_t set_count, ways, line_bytes, line_bits;
    uint32_t set_stride, way_stride;
};

/* The name is for messages. */
struct error *lru_check(const char *name, struct cache_geometry geometry);
struct lru lru_create(struct cache_geometry geometry);

static inline uint64_t set_of(uint64_t line_number, uint32_t set_count)
{
    return set_count & (set_count - 1) ? line_number % set_count : line_number & (set_count - 1);
}

/* The slot where the address's line probably is, if the cache has it. */
static inline struct lru_slot *lru_hint(const struct lru *cache, uint64_t address)
{
    return (struct lru_slot *)((uint64_t *)cache->slots +
                               cache->hints[address >> cache->line_bits & cache->hint_mask]);
}

/* Unless they are inlined first, GCC drops the calls of these two as useless. */
static inline __attribute__((always_inline)) void lru_prefetch_hint(const struct lru *cache,
                                                                    uint64_t address)
{
    __builtin_prefetch(&cache->hints[address >> cache->line_bits & cache->hint_mask]);
}

static inline __attribute__((always_inline)) void lru_prefetch(const struct lru *cache,
                                                               uint64_t address)
{
    __builtin_prefetch(lru_hint(cache, address));
}

/* A short cut for hits, if the address is less than `room` bytes into its line. */
static inline bool lru_hits(struct lru *cache, uint64_t address, uint64_t room)
{
    struct lru_slot *slot = lru_hint(cache, address);
    if (__builtin_expect(address - slot->address >= room, 0))
        return false;
    slot->last_use = cache->clock += TICK;
    return true;
}

/* For a line that is not where its hint says. Brings it in, and says whether it was missing. */
bool lru_look_for(struct lru *cache, uint64_t line_number);

/* Brings in the lines of these bytes, and says whether any was missing. */
static inline bool lru_misses(struct lru *cache, uint64_t address, uint64_t size)
{
    uint64_t number = address >> cache->line_bits, last = (address + size - 1) >> cache->line_bits;
    bool missed = false;
    do
        missed |= !lru_hits(cache, number << cache->line_bits, 1) && lru_look_for(cache, number);
    while (number++ < last);
    return missed;
}
