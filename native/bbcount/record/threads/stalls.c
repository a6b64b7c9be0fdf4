#include "bbcount/record/threads/stalls.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/time.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/threads/threads.h"
#include "support/map.h"
#include "support/memory.h"

/* The word of a glibc mutex that has waiters. */
#define MUTEX_CONTENDED 2
/* A thread gets these for what it does itself. The C library's threads send each other the last
 * two. */
#define OWN_SIGNALS                                                                         \
    (SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) |   \
     SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGABRT) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGPIPE) | \
     SIGNAL_BIT(SIGXFSZ) | SIGNAL_BIT(__SIGRTMIN) | SIGNAL_BIT(__SIGRTMIN + 1))
/* Their handlers may post a semaphore, but they are no way out of a cycle. */
#define REQUESTS_TO_END \
    (SIGNAL_BIT(SIGINT) | SIGNAL_BIT(SIGTERM) | SIGNAL_BIT(SIGHUP) | SIGNAL_BIT(SIGQUIT))

static struct {
    size_t waiting, expected;
} stalls;

void stalls_begin(void)
{
    stalls.waiting = stalls.expected = 0;
}

size_t stalls_waiting(void)
{
    return stalls.waiting;
}

bool stalls_expects_thread(void)
{
    return stalls.expected;
}

void stalls_expect(size_t count)
{
    stalls.expected += count;
}

void stalls_note_arrival(void)
{
    stalls.expected -= stalls.expected > 0;
}

static bool is_private(uint64_t address)
{
    const struct mapping *mapping = space_find(address);
    return mapping && (!(mapping->flags & (MAPPING_SHARED | MAPPING_SHADOWED)) ||
                       mapping->flags & MAPPING_UNSHARED_YET);
}

void stalls_note_wake(uint64_t address, int64_t woken)
{
    if (woken > 0 && is_private(address))
        stalls_expect(woken);
}

static bool is_futex_wait(const struct syscall *call)
{
    int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
    return call->number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET);
}

void stalls_enter_call(const struct syscall *call)
{
    stalls_expect(call->number == SYS_sched_yield);
    if (!is_futex_wait(call) || call->arguments[3] || !is_private(call->arguments[0]))
        return;
    running->awaited_word = call->arguments[0];
    stalls.waiting++;
    stalls_check();
}

void stalls_leave_call(const struct syscall *call, int64_t result)
{
    stalls_forget(running);
    if ((is_futex_wait(call) && result == 0) || call->number == SYS_sched_yield)
        stalls_note_arrival();
}

void stalls_forget(struct thread *thread)
{
    stalls.waiting -= TAKE(thread->awaited_word, 0) != 0;
}

#define FOR_EACH_WAITER(waiter)                                            \
    for (struct thread *waiter = NULL; ((waiter) = thread_after(waiter));) \
        if ((waiter)->awaited_word)

/* The thread whose mutex or end this one waits for, or NULL. */
static const struct thread *awaited_by(const struct thread *waiter, const struct map *by_end)
{
    const struct thread *joined = (void *)map_get(by_end, waiter->awaited_word);
    pthread_mutex_t mutex;
    if (joined || !guest_read_known(waiter->awaited_word, &mutex, sizeof(mutex)))
        return joined;
    uint32_t word = mutex.__data.__lock;
    if (word & FUTEX_WAITERS)
        return threads_find((int32_t)(word & FUTEX_TID_MASK));
    return word == MUTEX_CONTENDED ? threads_find(mutex.__data.__owner) : NULL;
}

static bool has_cycle(void)
{
    struct map by_end = {0}, reached_from = {0};
    FOR_EACH_WAITER(thread)
        if (thread->clear_tid_address)
            map_put(&by_end, thread->clear_tid_address, (uint64_t)thread);
    bool is_found = false;
    FOR_EACH_WAITER(first) {
        const struct thread *thread = first;
        for (; thread && !map_get(&reached_from, thread->tid); thread = awaited_by(thread, &by_end))
            map_put(&reached_from, thread->tid, first->tid);
        is_found |= thread && map_get(&reached_from, thread->tid) == (uint64_t)first->tid;
    }
    map_free(&by_end);
    map_free(&reached_from);
    return is_found;
}

/* A filter may forbid asking. */
static bool has_alarm(void)
{
    struct itimerval timer;
    return !running->filter && getitimer(ITIMER_REAL, &timer) == 0 && timerisset(&timer.it_value);
}

void stalls_check(void)
{
    if (stalls.waiting != threads_count() || stalls.expected || threads_have_other_groups())
        return;
    bool is_in_cycle = has_cycle();
    /* A process that never had a second thread waits to be killed, as if in `pause`. */
    if (!is_in_cycle && threads_ever() == 1)
        return;
    uint64_t handled = 0;
    FOR_EACH_WAITER(thread)
        handled |= signals_interrupting(thread, false);
    feed_set_stall(journal_feed(),
                   (is_in_cycle ? STALL_IN_CYCLE : 0) |
                       (handled & ~(OWN_SIGNALS | REQUESTS_TO_END) ? STALL_AWAITS_SIGNAL : 0) |
                       (handled & REQUESTS_TO_END && !is_in_cycle ? STALL_AWAITS_END : 0) |
                       (has_alarm() ? STALL_HAS_ALARM : 0));
}
