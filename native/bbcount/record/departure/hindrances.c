#include "bbcount/record/departure/hindrances.h"

#include "bbcount/record/async/async.h"
#include "bbcount/record/calls/procfs.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/memory/own_break.h"
#include "bbcount/record/memory/vdso.h"
#include "bbcount/record/seccomp/sealing.h"
#include "bbcount/record/signals/catcher.h"
#include "bbcount/record/threads/threads.h"
#include "support/clock.h"

#define PATIENCE SECOND

const char *hindrance_lasting(void)
{
    if (async_is_in_use())
        return "uses io_uring or Linux AIO";
    FOR_EACH_THREAD(thread)
        if (!sealing_is_exact(thread->filter))
            return "has a seccomp filter that has a listener or is very long";
    if (!own_break_can_be_given_up())
        return "runs on a kernel without CONFIG_CHECKPOINT_RESTORE";
    return vdso_is_intact() ? NULL : "has changed its vDSO";
}

bool hindrance_is_passing(void)
{
    static uint64_t first_asked_at;
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    first_asked_at = first_asked_at ?: now;
    /* Its call really blocks the signal, so it could not be roused. */
    FOR_EACH_THREAD(thread)
        if (thread != running && thread->signals.caught & SIGNAL_BIT(TICK_SIGNAL))
            return true;
    /* A program finds its libraries and data by /proc/self/exe as it starts. */
    return (own_break_age() < PATIENCE && !own_break_moves_exe()) ||
           (now - first_asked_at < PATIENCE && procfs_is_half_read());
}
