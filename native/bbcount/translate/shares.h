/* Counting for a guest that is often stopped at exact times, as in a replay.
 *
 * The counters are granted no more than the blocks that remain, and the first to run out takes the
 * guest back to the dispatcher, from a place that is seldom in the processor's caches. With many
 * counters and even grants that happens about seventy times on the way to each stop. So here there
 * are few, and they share all the room by what each has used of late. All of this is light. */
#pragma once

#include "bbcount/translate/machine.h"

/* They follow the cold ones. */
#define SHARING_HOT_COUNTERS 2

/* Set before anything is translated, if at all. */
extern bool counters_share_by_use;

/* What the counters hold. */
struct balance {
    int64_t all, cold;
};

static inline int32_t counter_value(size_t index)
{
    return (int32_t)((uint32_t)MACHINE->counters[index].word << 8) >> 8;
}

/* At most `room` blocks in all, `most` to each counter, and `most_cold` to each cold one. */
struct balance shares_grant(uint64_t room, uint64_t most, uint64_t most_cold);
/* After the run. */
struct balance shares_left(void);
