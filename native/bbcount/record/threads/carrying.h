/* Switches threads without the kernel. Waking another thread takes several microseconds, which
 * is longer than threads that spin for each other work at a time. So the thread that holds the
 * turn, the *carrier*, runs the code of those that have paused, in the order in which they wait.
 *
 * A carried thread computes, reads the clock, wakes futexes and yields. Those do the same on any
 * thread. For all else, signals too, it gets the turn itself. The log has ordinary switches. */
#pragma once

#include <time.h>

#include "bbcount/record/core/thread.h"

/* Without this, no thread is carried. */
void carrying_enable(void);
/* Whether a thread that yields should pause instead of waiting in its call: another wants the turn,
 * and one of the two may then carry the other. */
bool carrying_is_worth_a_pause(void);

/* Between blocks: lets the next thread run, in either way. */
void carrying_give_way(void);
/* Between blocks, while a thread is carried: yields the turn if a signal has come for either, or
 * another thread has waited long enough. Returns whether it has. */
bool carrying_yield_if_needed(void);
/* For a carried thread that has stopped so. Returns false if the carrier may deal with that.
 * Otherwise it has left the stop in the thread, and has got the turn back since. */
bool carrying_hand_over(const struct run_result *stop);

/* Light. Whether a carried thread can make this call of clock_gettime. */
static inline bool carrying_reads_clock(const struct syscall *call)
{
    clockid_t clock = (clockid_t)call->arguments[0];
    return clock >= 0 && clock != CLOCK_THREAD_CPUTIME_ID;
}
