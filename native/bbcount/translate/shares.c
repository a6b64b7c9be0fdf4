/* This file is light: see context.h. */
#include "bbcount/translate/shares.h"

#include <sys/param.h>

#include "support/lasting.h"

#define SHARING (COLD_COUNTERS + SHARING_HOT_COUNTERS)
/* Each counts as having had this part of all the use, besides its own. */
#define LEAST_PART 32
/* Earlier use fades until it adds up to fewer blocks than have this many bits. */
#define REMEMBERED_BITS 11
#define FRACTION_BITS 32
#define MOST_ROOM (1UL << 30)

LASTING bool counters_share_by_use;

static struct {
    uint64_t used[SHARING], all_used;
    int32_t granted[SHARING];
} shares;

struct balance shares_grant(uint64_t room, uint64_t most, uint64_t most_cold)
{
    uint64_t least = shares.all_used / LEAST_PART + 1;
    uint64_t unit = (MIN(room, MOST_ROOM) << FRACTION_BITS) / (shares.all_used + SHARING * least);
    struct balance granted = {0};
    for (size_t i = 0; i < SHARING; i++) {
        uint64_t limit = i < COLD_COUNTERS ? MIN(most, most_cold) : most;
        int32_t share = (int32_t)MIN(unit * (shares.used[i] + least) >> FRACTION_BITS, limit);
        MACHINE->counters[i].word = shares.granted[i] = share;
        granted.all += share;
        granted.cold += i < COLD_COUNTERS ? share : 0;
    }
    return granted;
}

struct balance shares_left(void)
{
    struct balance left = {0};
    uint64_t all = 0;
    for (size_t i = 0; i < SHARING; i++) {
        int32_t value = counter_value(i);
        left.all += value;
        left.cold += i < COLD_COUNTERS ? value : 0;
        all += shares.used[i] += MAX(shares.granted[i] - value, 0);
    }
    int excess = MAX(64 - __builtin_clzl(all | 1) - REMEMBERED_BITS, 0);
    shares.all_used = 0;
    for (size_t i = 0; i < SHARING; i++)
        shares.all_used += shares.used[i] >>= excess;
    return left;
}
