#include "analyses/simulation/lru.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/guest/layout.h"
#include "support/memory.h"

#define SHORTEST_LINE 16
#define LONGEST_LINE 4096
#define MOST_LINES (1UL << 26)
#define FEWEST_HINTS 65536
#define MOST_SETS_OF_SMALL_CACHE 1024
/* Keeps the ways of a set out of one set of the host's own caches. */
#define WAY_PADDING 8

static bool is_power_of_two(uint64_t number)
{
    return __builtin_popcountl(number) == 1;
}

struct error *lru_check(const char *name, struct cache_geometry geometry)
{
    uint32_t line = geometry.line_bytes;
    uint64_t set_bytes = (uint64_t)line * geometry.ways;
    if (!is_power_of_two(line) || line < SHORTEST_LINE || line > LONGEST_LINE ||
        geometry.ways < 1 || geometry.ways > MOST_WAYS || geometry.bytes == 0 ||
        geometry.bytes % set_bytes != 0 || geometry.bytes / line > MOST_LINES)
        return error_new("cannot simulate the %s cache %" PRIu64 ",%" PRIu32 ",%" PRIu32
                         "; give another with --%s",
                         name, geometry.bytes, geometry.ways, line, name);
    return NULL;
}

/* A large one is used all over, which huge pages make faster. */
static void *allocate_table(size_t size)
{
    void *table;
    if (size < HUGE_PAGE_BYTES || posix_memalign(&table, HUGE_PAGE_BYTES, size) != 0)
        return allocate(size);
    madvise(table, size, MADV_HUGEPAGE);
    return memset(table, 0, size);
}

struct lru lru_create(struct cache_geometry geometry)
{
    uint64_t line_count = geometry.bytes / geometry.line_bytes, hint_count = FEWEST_HINTS;
    while (hint_count < line_count)
        hint_count *= 2;
    uint32_t set_count = line_count / geometry.ways;
    /* A large cache mostly hits, in few of its ways. With those together, neighbours in the guest
     * are neighbours here, and the host's own caches can hold what is in use. */
    bool is_by_way = set_count > MOST_SETS_OF_SMALL_CACHE;
    size_t slot_count = line_count + geometry.ways * WAY_PADDING;
    return (struct lru){
        .slots = allocate_table(slot_count * sizeof(struct lru_slot)),
        .hints = allocate_table(hint_count * sizeof(uint32_t)),
        .set_stride = is_by_way ? 1 : geometry.ways,
        .way_stride = is_by_way ? set_count + WAY_PADDING : 1,
        .hint_mask = hint_count - 1,
        .set_count = set_count,
        .ways = geometry.ways,
        .line_bytes = geometry.line_bytes,
        .line_bits = __builtin_ctz(geometry.line_bytes),
    };
}

/* Lines with one hint are in one set, if the number of sets is a power of two. The hint is for the
 * latest of them, so the others have gone before it goes. */
static bool may_hold(const struct lru *cache, uint64_t number)
{
    uint64_t hinted = lru_hint(cache, number << cache->line_bits)->address >> cache->line_bits;
    return cache->set_count & (cache->set_count - 1) || !((hinted ^ number) & cache->hint_mask);
}

/* Four at a time, so that few comparisons wait for another. */
static struct lru_slot *oldest_of(const struct lru *cache, struct lru_slot *first)
{
    const struct lru_slot *slot = first;
    uint64_t least = UINT64_MAX, way = 0, stride = cache->way_stride;
    for (; way + 4 <= cache->ways; way += 4, slot += 4 * stride) {
        uint64_t one = MIN(slot->last_use, slot[stride].last_use + 1);
        uint64_t other = MIN(slot[2 * stride].last_use + 2, slot[3 * stride].last_use + 3);
        uint64_t both = MIN(one, other) + way;
        least = MIN(least, both);
    }
    for (; way < cache->ways; way++, slot += stride)
        least = MIN(least, slot->last_use + way);
    return first + least % TICK * stride;
}

static struct lru_slot *find_in_set(const struct lru *cache, struct lru_slot *slot,
                                    uint64_t address)
{
    for (size_t way = 0; way < cache->ways; way++)
        if (slot[way * cache->way_stride].address == address)
            return &slot[way * cache->way_stride];
    return NULL;
}

bool lru_look_for(struct lru *cache, uint64_t line_number)
{
    uint64_t address = line_number << cache->line_bits;
    struct lru_slot *first =
        cache->slots + set_of(line_number, cache->set_count) * cache->set_stride;
    struct lru_slot *found =
        may_hold(cache, line_number) ? find_in_set(cache, first, address) : NULL;
    struct lru_slot *slot = found ?: oldest_of(cache, first);
    *slot = (struct lru_slot){address, cache->clock += TICK};
    cache->hints[line_number & cache->hint_mask] = (uint64_t *)slot - (uint64_t *)cache->slots;
    return !found;
}
