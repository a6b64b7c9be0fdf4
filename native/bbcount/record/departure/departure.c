#include "bbcount/record/departure/departure.h"

#include <asm/prctl.h>
#include <limits.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "bbcount/record/core/adopted.h"
#include "bbcount/record/core/descriptors.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/notice.h"
#include "bbcount/record/core/stops.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/departure/handover.h"
#include "bbcount/record/departure/hindrances.h"
#include "bbcount/record/memory/vdso.h"
#include "bbcount/record/seccomp/sealing.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/record/threads/turn.h"
#include "bbcount/translate/context.h"
#include "support/memory.h"

enum phase {
    PHASE_NONE,
    PHASE_GATHERING,
    PHASE_LEAVING,
    PHASE_SEALED,
    PHASE_FAILED
};

typedef void leaver(void *context, struct parcel *parcel, uint64_t is_leader, uint64_t interrupting,
                    uint64_t resumes, uint64_t password);

static struct {
    atomic_uint phase;
    uint32_t stopped;
    atomic_uint handed_over;
    struct thread *leader;
    struct parcel *parcel;
    leaver *leave;
    bool shares_filter; /* All threads have the same, which is to stay so for the kernel. */
} departure;

/* These are made with the thread's password, as its filters may be sealed at any moment. */

static uint64_t password_of(const struct thread *thread)
{
    return thread->sealing ? thread->sealing->password : 0;
}

static void wait_while(const struct thread *thread, atomic_uint *word, uint32_t value)
{
    while (*word == value)
        KERNEL(futex, (uint64_t)word, FUTEX_WAIT_PRIVATE, value, 0, 0, password_of(thread));
}

static void wake(const struct thread *thread, atomic_uint *word)
{
    KERNEL(futex, (uint64_t)word, FUTEX_WAKE_PRIVATE, INT_MAX, 0, 0, password_of(thread));
}

static void announce(const struct thread *thread, enum phase phase)
{
    departure.phase = phase;
    wake(thread, &departure.phase);
}

/* Returns whether that has sealed the thread's filters. */
static bool seal_together(const struct thread *thread)
{
    static bool has_worked;
    departure.handed_over++;
    wake(thread, &departure.handed_over);
    if (thread == departure.leader) {
        for (uint32_t seen; (seen = departure.handed_over) != departure.stopped;)
            wait_while(thread, &departure.handed_over, seen);
        has_worked = sealing_install(thread->sealing, SECCOMP_FILTER_FLAG_TSYNC) == 0;
        announce(thread, PHASE_SEALED);
    }
    wait_while(thread, &departure.phase, PHASE_LEAVING);
    return has_worked;
}

static _Noreturn void go_native(const struct thread *thread)
{
    const struct registers *registers = &thread->cpu.registers;
    uint64_t password = password_of(thread);
    handover_thread(thread, departure.leader);
    if (thread->sealing && !(departure.shares_filter && seal_together(thread)))
        ASSERT(sealing_install(thread->sealing, 0) == 0);
    KERNEL(arch_prctl, ARCH_SET_GS, registers->gs_base, 0, 0, 0, password);
    KERNEL(arch_prctl, ARCH_SET_FS, registers->fs_base, 0, 0, 0, password);
    departure.leave(&thread->way_out->frame.context, departure.parcel, thread == departure.leader,
                    thread->way_out->interrupting, thread->is_resuming, password);
    __builtin_unreachable();
}

static void prepare_seals(void)
{
    departure.shares_filter = true;
    FOR_EACH_THREAD(thread) {
        thread->sealing = thread->filter ? sealing_of(thread->filter) : NULL;
        departure.shares_filter &= thread->filter == running->filter;
    }
}

/* They run the engine's code until the kernel has them. */
static void await_ended_threads(void)
{
    for (struct thread *thread = NULL; (thread = thread_after(thread));)
        for (int32_t use; threads_find(thread->tid) != thread && (use = thread->in_use);)
            KERNEL(futex, (uint64_t)&thread->in_use, FUTEX_WAIT, use);
}

static void stop_signals(void)
{
    /* This takes any signal of the recorder's that is still on its way. */
    catcher_hold();
    catcher_hold_all();
    catcher_give_back(running, running->signals.caught);
}

/* So that the supervisor need not wait for it. `reason` is NULL if that is only for a moment. */
static void stay(const char *reason)
{
    if (journal_feed()->socket < 0)
        return;
    if (reason)
        journal_warn("the process %s, so it runs on in the recorder, unrecorded", reason);
    feed_drop(journal_feed());
    descriptors_adopt_socket(-1);
}

static void lead(void)
{
    struct thread *leader = departure.leader = running;
    catcher_hold();
    await_ended_threads();
    prepare_seals();
    departure.leave = (leaver *)vdso_function("__usample_leave");
    departure.parcel = handover_memory();
    if (!departure.parcel) {
        stay("is short of memory or of mappings (vm.max_map_count)");
        notice_set_gathering(false);
        announce(leader, PHASE_FAILED);
        return;
    }
    stop_signals();
    handover_process(departure.parcel);
    announce(leader, PHASE_LEAVING);
    go_native(leader);
}

static void follow(void)
{
    struct thread *thread = running;
    stop_signals();
    turn_release();
    wait_while(thread, &departure.phase, PHASE_GATHERING);
    if (departure.phase != PHASE_FAILED)
        go_native(thread);
    turn_take(thread);
}

static bool begin_gathering(void)
{
    /* A child that shares its memory is on its way to execve, as a rule. */
    if (threads_have_other_groups())
        return false;
    const char *hindrance = hindrance_lasting();
    if (hindrance || hindrance_is_passing()) {
        stay(hindrance);
        return false;
    }
    adopted_await_helper();
    departure.phase = PHASE_GATHERING;
    notice_set_gathering(true);
    FOR_EACH_THREAD(thread) {
        if (thread == running)
            continue;
        /* The signal is lost if a tick is pending. */
        thread->signals.interrupted = true;
        if (thread->own_tid)
            notice_rouse(thread->own_tid);
    }
    return true;
}

void departure_attempt(void)
{
    context_use_engine();
    notice_obey();
    stops_after_stream();
    if (departure.phase == PHASE_GATHERING ||
        (departure.phase == PHASE_NONE && begin_gathering())) {
        ticks_stop();
        if (++departure.stopped == threads_count())
            lead();
        else
            follow();
        running->signals.interrupted = true;
    }
    running->cut.waits_at = 0;
}
