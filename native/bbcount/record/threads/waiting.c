#include "bbcount/record/threads/waiting.h"

#include <errno.h>

#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/notice.h"
#include "bbcount/record/signals/catcher.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/threads/stalls.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/record/threads/timeouts.h"
#include "bbcount/record/threads/turn.h"

static int64_t call_without_turn(const struct syscall *call)
{
    struct thread *thread = running;
    thread->releasing_time = turn_release();
    int64_t result = catcher_call(thread, call);
    turn_take(thread);
    threads_remove_vanished();
    return result;
}

static int64_t wait_once(const struct syscall *call)
{
    struct unmasked_call room;
    call = notice_unmask(call, &room);
    stalls_enter_call(call);
    int64_t result = others_may_run() ? call_without_turn(call) : catcher_call(running, call);
    stalls_leave_call(call, result);
    return notice_take_back(call, result);
}

bool call_is_cut_off(int64_t result, uint64_t began_at)
{
    if (!notice_stops_calls())
        return false;
    running->cut.kind = result == -EINTR                     ? CUT_FAILS
                        : running->signals.restarts_for_tick ? CUT_RESTARTS
                                                             : CUT_BEFORE;
    running->cut.began_at = began_at;
    return true;
}

int64_t call_waiting(const struct syscall *call, const uint64_t *signal_mask)
{
    uint64_t began_at = journal_stamp();
    return call_keep_waiting(call, signal_mask, wait_once(call), began_at);
}

int64_t call_keep_waiting(const struct syscall *call, const uint64_t *signal_mask, int64_t result,
                          uint64_t began_at)
{
    struct thread_signals *signals = &running->signals;
    while ((result == -EINTR || result == RESULT_RESTART) && signals_dismiss_unseen(signal_mask)) {
        if (call_is_cut_off(result, began_at))
            return RESULT_RESTART;
        struct timespec room;
        struct syscall again = timeout_shortened(call, journal_now() - began_at, &room);
        result = wait_once(&again);
    }
    if (signal_mask && result == -EINTR && signals->interrupted) {
        signals->has_wait_mask = true;
        signals->wait_mask = *signal_mask;
    }
    return result;
}
