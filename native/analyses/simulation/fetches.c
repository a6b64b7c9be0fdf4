/* Each line of code has a number, which its pieces know. So a hit looks nothing up: it tests a flag
 * and stores the time. */
#include "analyses/simulation/fetches.h"

#include <sys/param.h>

#include "analyses/simulation/lru.h"
#include "support/map.h"

#define PLANNED_ACCESSES 16
#define UNROLLED 8
/* It is never present, and so leads to the slow way. An empty way holds it too. */
#define NO_LINE 0

/* A piece. It is small, for the sake of the host's own caches. */
struct plan {
    uint8_t rooms[PLANNED_ACCESSES];
    uint32_t first_line, last_line; /* The first is NO_LINE if there is more to do. */
    uint64_t access_count;
};

/* Where a piece reaches into a line. */
struct line_entry {
    uint64_t address;
    uint32_t line, first_way;
    uint8_t instruction, access;
    bool is_last;
};

struct fetches {
    uint32_t set_count, way_count, line_bits, d1_line_bytes;
    uint32_t *ways; /* Set after set. */
    uint64_t clock;

    struct map line_numbers;
    /* By line. */
    ARRAY(uint64_t) last_uses;
    ARRAY(uint8_t) is_present;

    /* By piece. */
    ARRAY(struct plan) plans;
    ARRAY(uint32_t) first_entries; /* In `entries`, which has one for each of its lines. */

    ARRAY(struct line_entry) entries;
    struct fetched fetched;
};

static uint32_t add_line(struct fetches *fetches)
{
    ARRAY_PUSH(&fetches->last_uses, 0);
    ARRAY_PUSH(&fetches->is_present, false);
    return fetches->is_present.count - 1;
}

struct fetches *fetches_create(struct cache_geometry i1, uint32_t d1_line_bytes)
{
    struct fetches *fetches = allocate(sizeof(*fetches));
    *fetches = (struct fetches){
        .set_count = i1.bytes / i1.line_bytes / i1.ways,
        .way_count = i1.ways,
        .line_bits = __builtin_ctz(i1.line_bytes),
        .d1_line_bytes = d1_line_bytes,
        .ways = allocate(i1.bytes / i1.line_bytes * sizeof(*fetches->ways)),
    };
    add_line(fetches); /* NO_LINE */
    return fetches;
}

static uint8_t room_of(const struct fetches *fetches, struct piece_access access)
{
    uint32_t line = fetches->d1_line_bytes;
    return access.size && access.size <= line ? MIN(line - access.size + 1, UINT8_MAX) : 0;
}

static struct line_entry entry_into(struct fetches *fetches, const struct piece *piece,
                                    uint64_t address)
{
    struct line_entry entry = {
        .address = address,
        .line = map_get(&fetches->line_numbers, address),
        .first_way = set_of(address >> fetches->line_bits, fetches->set_count) * fetches->way_count,
    };
    if (entry.line == NO_LINE) {
        entry.line = add_line(fetches);
        map_put(&fetches->line_numbers, address, entry.line);
    }
    for (uint64_t end = piece->address + piece->lengths[0]; end <= address;)
        end += piece->lengths[++entry.instruction];
    while (entry.access < piece->access_count &&
           piece->accesses[entry.access].instruction < entry.instruction)
        entry.access++;
    entry.is_last = address + (1UL << fetches->line_bits) >= piece->address + piece->size;
    return entry;
}

static void add_plan(struct fetches *fetches, const struct piece *piece)
{
    struct plan plan = {.access_count = piece->access_count};
    size_t first_entry = fetches->entries.count;
    ARRAY_PUSH(&fetches->first_entries, first_entry);
    uint64_t line_bytes = 1UL << fetches->line_bits;
    for (uint64_t address = piece->address & -line_bytes; address < piece->address + piece->size;
         address += line_bytes)
        ARRAY_PUSH(&fetches->entries, entry_into(fetches, piece, address));
    size_t lines = fetches->entries.count - first_entry;
    /* The quick way gives two lines the same time, which is right if they are in different sets. */
    if (lines <= MIN(2, fetches->set_count) && piece->access_count <= PLANNED_ACCESSES) {
        plan.first_line = fetches->entries.items[first_entry].line;
        plan.last_line = fetches->entries.items[fetches->entries.count - 1].line;
    }
    for (size_t i = 0; i < MIN(piece->access_count, PLANNED_ACCESSES); i++)
        plan.rooms[i] = room_of(fetches, piece->accesses[i]);
    ARRAY_PUSH(&fetches->plans, plan);
}

static void bring_in(struct fetches *fetches, const struct line_entry *entry)
{
    const uint64_t *last_uses = fetches->last_uses.items;
    uint32_t *set = fetches->ways + entry->first_way;
    uint64_t least = UINT64_MAX;
#pragma GCC unroll 4
    for (uint32_t way = 0; way < fetches->way_count; way++)
        least = MIN(least, last_uses[set[way]] + way);
    fetches->is_present.items[TAKE(set[least % TICK], entry->line)] = false;
    fetches->is_present.items[entry->line] = true;
}

static void fetch_slowly(struct fetches *fetches, const struct stream_batch *batch, uint32_t record)
{
    uint32_t number = batch->records[record].piece;
    const struct plan *plan = &fetches->plans.items[number];
    struct fetched *out = &fetches->fetched;
    uint32_t word = out->first_words.items[record];
    out->first_words.items[record + 1] = word + plan->access_count;
    memcpy(out->rooms.items + word, plan->rooms, sizeof(plan->rooms));
    const struct line_entry *entry = &fetches->entries.items[fetches->first_entries.items[number]];
    for (;; entry++) {
        if (!fetches->is_present.items[entry->line]) {
            bring_in(fetches, entry);
            ARRAY_PUSH(&out->misses, (struct fetch_miss){entry->address, record,
                                                         word + entry->access, entry->instruction});
        }
        fetches->last_uses.items[entry->line] = fetches->clock += TICK;
        if (entry->is_last)
            break;
    }
    for (size_t i = PLANNED_ACCESSES; i < plan->access_count; i++)
        out->rooms.items[word + i] = room_of(fetches, batch->pieces[number].accesses[i]);
}

/* Takes `step` records at a time. Gives the first for which there is more to do, or that is among
 * the last few. With no call, all stays in registers, and the clock counts the records. */
static inline __attribute__((always_inline)) size_t
fetch_in_steps(struct fetches *fetches, const struct stream_batch *batch, size_t start, size_t step)
{
    const struct stream_record *records = batch->records + start;
    const struct plan *plans = fetches->plans.items;
    const uint8_t *is_present = fetches->is_present.items;
    uint64_t *last_uses = fetches->last_uses.items, clock = fetches->clock;
    uint32_t *first_words = fetches->fetched.first_words.items + start;
    uint8_t *rooms = fetches->fetched.rooms.items;
    size_t word = *first_words;
    for (size_t left = (batch->count - start) / step; left > 0; left--) {
#pragma GCC unroll 8
        for (size_t i = 0; i < step; i++) {
            const struct plan *plan = STREAM_BY_PIECE(plans, records[i].word);
            size_t first = plan->first_line, last = plan->last_line;
            if (__builtin_expect(!(is_present[first] & is_present[last]), 0))
                goto leave;
            memcpy(rooms + word, plan->rooms, sizeof(plan->rooms));
            first_words[i + 1] = word += plan->access_count;
            last_uses[first] = last_uses[last] = clock += TICK;
        }
        records += step;
        first_words += step;
    }
leave:
    return start + (clock - TAKE(fetches->clock, clock)) / TICK;
}

static __attribute__((noinline)) size_t
fetch_quickly(struct fetches *fetches, const struct stream_batch *batch, size_t start)
{
    size_t next = fetch_in_steps(fetches, batch, start, UNROLLED);
    return batch->count - next < UNROLLED ? fetch_in_steps(fetches, batch, next, 1) : next;
}

const struct fetched *fetches_run(struct fetches *fetches, const struct stream_batch *batch)
{
    while (fetches->plans.count < batch->piece_count)
        add_plan(fetches, &batch->pieces[fetches->plans.count]);
    struct fetched *out = &fetches->fetched;
    size_t count = batch->count;
    ARRAY_RESERVE(&out->first_words, count + 1 + FETCHED_STRIDE);
    ARRAY_RESERVE(&out->rooms, count * UINT8_MAX);
    out->first_words.items[0] = 0;
    memset(out->first_words.items + count + 1, UINT8_MAX, FETCHED_STRIDE * sizeof(uint32_t));
    out->misses.count = 0;
    for (size_t record = 0; (record = fetch_quickly(fetches, batch, record)) < count; record++)
        fetch_slowly(fetches, batch, record);
    return out;
}
