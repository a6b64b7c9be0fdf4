/* A loop over each record's accesses would end unpredictably, which costs more than they do. So one
 * flat pass fetches all the records, and another goes over all the addresses. Only misses are
 * traced back to their instructions, and reach the last level, in the order in which they happened.
 */
#include "analyses/simulation/caches.h"

#include "analyses/simulation/fetches.h"
#include "analyses/simulation/lru.h"

#define UNROLLED 8

/* A word of the addresses, and what it comes from. */
struct culprit {
    uint32_t word, record;
    struct piece_access access;
};

struct caches {
    struct fetches *i1;
    struct lru d1, last_level;

    /* Of the batch. */
    const struct stream_batch *batch;
    const struct fetched *fetched;
    incident_list *incidents;
    ARRAY(struct culprit) missed; /* Those that have yet to be traced, and reach the last level. */
    size_t fetches_served;
    uint32_t stride_start; /* See fetched_record_of. */
};

struct error *caches_create(struct cache_geometries geometries, struct caches **out)
{
    TRY(lru_check("I1", geometries.i1));
    TRY(lru_check("D1", geometries.d1));
    TRY(lru_check("LL", geometries.last_level));
    *out = allocate(sizeof(**out));
    (*out)->i1 = fetches_create(geometries.i1, geometries.d1.line_bytes);
    (*out)->d1 = lru_create(geometries.d1);
    (*out)->last_level = lru_create(geometries.last_level);
    return NULL;
}

static inline void charge(struct caches *caches, struct incident culprit, enum cost cost,
                          uint64_t count)
{
    if (count)
        ARRAY_PUSH(caches->incidents,
                   (struct incident){culprit.record, culprit.instruction, cost, count});
}

/* Many in a row do not wait for one another. */
static inline struct culprit trace(struct caches *caches, uint32_t word)
{
    uint32_t record = fetched_record_of(caches->fetched, word, &caches->stride_start);
    const struct piece *piece = &caches->batch->pieces[caches->batch->records[record].piece];
    return (struct culprit){word, record,
                            piece->accesses[word - caches->fetched->first_words.items[record]]};
}

/* The last level */

/* For a miss in the first. The list must have room for two incidents. */
static inline void serve(struct caches *caches, struct incident miss, uint64_t address,
                         uint64_t size)
{
    bool missed = lru_misses(&caches->last_level, address, size);
    incident_list *list = caches->incidents;
    struct incident *pair = list->items + TAKE(list->count, list->count + 1 + missed);
    pair[0] = (struct incident){miss.record, miss.instruction, miss.cost, 1};
    pair[1] = (struct incident){miss.record, miss.instruction, miss.cost + 1, 1};
}

static inline void serve_access(struct caches *caches, struct culprit culprit, uint64_t address)
{
    struct piece_access access = culprit.access;
    serve(caches,
          (struct incident){culprit.record, access.instruction, cost_of_access(access.kind) + 1, 1},
          address, access.size);
}

static inline void serve_fetches_before(struct caches *caches, uint32_t word)
{
    const struct fetched *fetched = caches->fetched;
    for (; caches->fetches_served < fetched->misses.count; caches->fetches_served++) {
        const struct fetch_miss *miss = &fetched->misses.items[caches->fetches_served];
        if (miss->word > word)
            break;
        serve(caches, (struct incident){miss->record, miss->instruction, COST_I1_MISSES, 1},
              miss->line, 1);
    }
}

static void make_room(struct caches *caches, size_t misses)
{
    ARRAY_RESERVE(caches->incidents, caches->incidents->count + 2 * misses);
}

/* Its tables are too large for the host's own caches. Many look-ups in a row wait together. */
static void serve_misses_before(struct caches *caches, uint32_t end)
{
    const uint64_t *words = caches->batch->addresses;
    ARRAY_FOR_EACH(miss, &caches->missed) {
        lru_prefetch(&caches->last_level, words[miss->word]);
        *miss = trace(caches, miss->word);
    }
    make_room(caches,
              caches->missed.count + caches->fetched->misses.count - caches->fetches_served);
    ARRAY_FOR_EACH(miss, &caches->missed) {
        serve_fetches_before(caches, miss->word);
        serve_access(caches, *miss, words[miss->word]);
    }
    caches->missed.count = 0;
    serve_fetches_before(caches, end);
}

/* Data */

/* A `rep` prefix, which advances its one or two spans together. Neighbouring elements cannot miss
 * the same line twice, so it goes a line at a time. */
static void touch_strings(struct caches *caches, struct incident culprit, const struct span *spans,
                          size_t count)
{
    uint64_t costs[COST_COUNT] = {0};
    uint64_t line_bytes = caches->d1.line_bytes;
    for (uint64_t done = 0, going = count; going > 0; done += line_bytes) {
        going = 0;
        for (const struct span *span = spans; span < spans + count; span++) {
            uint64_t end = span->address + span->count * span->size;
            uint64_t lowest = span->address & -line_bytes, highest = (end - 1) & -line_bytes;
            if (done > highest - lowest)
                continue;
            going++;
            uint64_t line = span->downwards ? highest - done : lowest + done;
            if (!lru_misses(&caches->d1, line, line_bytes))
                continue;
            costs[cost_of_access(span->kind) + 1]++;
            costs[cost_of_access(span->kind) + 2] +=
                lru_misses(&caches->last_level, line, line_bytes);
        }
    }
    for (enum cost cost = COST_READS; cost <= COST_LL_WRITE_MISSES; cost++)
        charge(caches, culprit, cost, costs[cost]);
}

static void touch_spans(struct caches *caches, struct incident culprit, uint64_t word)
{
    size_t count;
    const struct span *spans = stream_spans(caches->batch, word, &count);
    bool is_repeated = count > 0 && spans->count > 1;
    for (const struct span *span = spans; span < spans + count; span++) {
        charge(caches, culprit, cost_of_access(span->kind), span->count);
        if (is_repeated || !lru_misses(&caches->d1, span->address, span->size))
            continue;
        make_room(caches, 1);
        culprit.cost = cost_of_access(span->kind) + 1;
        serve(caches, culprit, span->address, span->size);
    }
    if (is_repeated)
        touch_strings(caches, culprit, spans, count);
}

/* For an access whose room does not tell its size. Says whether it leaves a miss to be served. */
static __attribute__((noinline)) bool touch_slowly(struct caches *caches, uint32_t index)
{
    serve_misses_before(caches, index);
    struct culprit culprit = trace(caches, index);
    struct piece_access access = culprit.access;
    uint64_t word = caches->batch->addresses[index];
    if (access.size)
        return lru_misses(&caches->d1, word, access.size);
    touch_spans(caches, (struct incident){culprit.record, access.instruction, 0, 0}, word);
    return false;
}

/* Gives the first word that may have missed, or that has no room. */
static __attribute__((noinline)) size_t touch_quickly(struct lru *cache, const uint64_t *words,
                                                      const uint8_t *rooms, size_t index)
{
    struct lru own = *cache; /* A copy can stay in registers. */
    for (words += index, rooms += index;; words += UNROLLED, rooms += UNROLLED) {
#pragma GCC unroll 8
        for (size_t i = 0; i < UNROLLED; i++) {
            if (!lru_hits(&own, words[i], rooms[i])) /* The clock has counted the hits. */
                return index + (own.clock - TAKE(cache->clock, own.clock)) / TICK;
        }
    }
}

static void touch_words(struct caches *caches, size_t count)
{
    const uint64_t *words = caches->batch->addresses;
    uint8_t *rooms = caches->fetched->rooms.items;
    struct lru *d1 = &caches->d1;
    rooms[count] = 0; /* This ends the quick loop, which so needs no other test. */
    for (size_t index = 0; (index = touch_quickly(d1, words, rooms, index)) < count; index++) {
        uint64_t word = words[index], room = rooms[index];
        bool missed;
        if ((word & (d1->line_bytes - 1)) < room)
            missed = lru_look_for(d1, word >> d1->line_bits);
        else if (room > 0 && room < UINT8_MAX)
            missed = lru_misses(d1, word, d1->line_bytes - room + 1);
        else
            missed = touch_slowly(caches, index);
        if (missed) {
            lru_prefetch_hint(&caches->last_level, word);
            ARRAY_PUSH(&caches->missed, (struct culprit){.word = index});
        }
    }
}

void caches_run(struct caches *caches, const struct stream_batch *batch, incident_list *out)
{
    caches->batch = batch;
    caches->incidents = out;
    caches->stride_start = caches->fetches_served = 0;
    caches->fetched = fetches_run(caches->i1, batch);
    uint32_t count = caches->fetched->first_words.items[batch->count];
    touch_words(caches, count);
    serve_misses_before(caches, count);
}
