#include "bbcount/replay/replay.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/replay/contexts.h"
#include "bbcount/replay/due.h"
#include "bbcount/replay/events.h"
#include "bbcount/replay/fault_signals.h"
#include "bbcount/replay/kept_code.h"
#include "bbcount/replay/mappings.h"
#include "bbcount/replay/restoring.h"
#include "bbcount/translate/cache.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/debug.h"
#include "bbcount/translate/hooks.h"
#include "bbcount/translate/run.h"
#include "bbcount/translate/shares.h"
#include "bbcount/translate/translation.h"
#include "replaylog/growth.h"
#include "support/map.h"
#include "support/memory.h"

/* Between two questions to should_stop. An event or a breakpoint counts as this many blocks. */
#define BLOCKS_BETWEEN_POLLS (1 << 21)
#define BLOCKS_PER_EVENT 256
/* The guest stops by itself for a system call or an input. A limit right there would only make the
 * last blocks before it run one by one, so it is set this much later. */
#define BLOCKS_PAST_OWN_STOP 4096

static struct {
    struct log *log;
    struct replay_observer observer;
    uint64_t next_poll;
    bool failed;
    bool passed_wanted_event; /* One between blocks, for which the observer stops. */
    /* Set once the replay has run past its last position, which it then goes on reporting. */
    struct position last_position;
    uint64_t entered_block; /* See `enters_last_call`. */
} replay;

struct error *replay_prepare(void)
{
    fault_signals_catch();
    debug_configure(environ);
    counters_share_by_use = true;
    TRY(run_prepare());
    replay_prepare_process();
    return NULL;
}

void replay_prepare_process(void)
{
    contexts_prepare();
    kept_code_prepare();
}

void replay_end_process(void)
{
    MAP_FOR_EACH(breakpoint, translation_breakpoints())
        cache_remove_at_breakpoint(breakpoint->key);
    kept_code_end_process();
    FOR_EACH_MAPPING(mapping, 0, UINT64_MAX) {
        int result = munmap(guest_pointer(mapping->start), mapping->end - mapping->start);
        ASSERT(result == 0);
    }
    events_end();
}

bool replay_has_failed(void)
{
    return replay.failed || checks_passed().is_last;
}

void replay_observe(const struct replay_observer *observer)
{
    replay.observer = *observer;
    events_send_output(observer->on_output);
    events_report_waits(observer->on_waiting);
    contexts_report_ends(observer->on_thread_end);
}

struct log *replay_log(void)
{
    return replay.log;
}

struct error *replay_after_fork(void)
{
    context_save_x87(); /* It may have been made in a probe. */
    return mappings_unshare();
}

void replay_set_breakpoint(uint64_t address, bool enabled)
{
    run_set_breakpoint(address, enabled);
}

void replay_set_watchpoints(const struct watchpoint *watchpoints, size_t count,
                            enum watch_mode mode)
{
    watchpoints_set(watchpoints, count, mode);
}

struct watch_hit replay_watch_hit(void)
{
    return watchpoints_latest_hit();
}

struct position replay_position(void)
{
    if (replay.last_position.time)
        return replay.last_position;
    if (replay.entered_block && replay.entered_block == replay_process()->blocks)
        return (struct position){replay.entered_block, 0};
    return guest_position();
}

static void hasten_poll(void)
{
    replay.next_poll -= MIN(replay.next_poll, BLOCKS_PER_EVENT);
}

void replay_pass_breakpoint(void)
{
    if (replay.observer.on_breakpoint && translation_has_breakpoint(guest.cpu->registers.rip)) {
        hasten_poll();
        replay.observer.on_breakpoint(&guest.cpu->registers);
    }
}

/* What a stop at the breakpoint would come to, as no event is due yet. */
static void pass_breakpoint_on_the_way(void)
{
    if (!guest.inside_block)
        events_start_block();
    hasten_poll();
    replay.observer.on_breakpoint(&guest.cpu->registers);
    instrument_prepare();
    if (guest.completed >= replay.next_poll)
        run_request_pause();
}

static bool is_wanted(const struct record *event)
{
    return event && replay.observer.stops_for && replay.observer.stops_for(event);
}

/* Whether it may yet turn out that the process has more blocks than it is known to have. */
static bool may_have_more_blocks(void)
{
    return log_may_grow(replay.log, replay_process()->id);
}

static struct error *apply_event(unsigned length)
{
    struct record event = *events_next();
    instrument_pause();
    /* Observers ask whether an event comes after the last block. */
    while (event.time > replay_process()->blocks && log_await(replay.log, replay_process()->id))
        continue;
    hasten_poll();
    if (event.kind == RECORD_SYSCALL)
        contexts_note_call();
    else if (event.kind == RECORD_VDSO_CALL)
        contexts_running()->call.number = NO_SYSTEM_CALL;
    if (replay.observer.before_event)
        replay.observer.before_event(&event);
    struct error *error = events_apply(length) ?: events_apply_effects();
    if (error) {
        replay.failed = true;
        return error;
    }
    event.size = 0;
    if (replay.observer.after_event)
        replay.observer.after_event(&event);
    return NULL;
}

/* Gives the guest what it is about to read from shared memory. */
static struct error *apply_awaited_effects(void)
{
    struct position awaited = events_awaited_position(), now = guest_position();
    if (position_before(awaited, now))
        return events_diverged("the program did not come to where it read shared memory");
    if (position_before(now, awaited))
        return NULL;
    hasten_poll();
    struct error *error = events_apply_effects();
    replay.failed |= error != NULL;
    return error;
}

/* Applies whatever comes before the block that is about to start. */
static struct error *apply_events_between_blocks(void)
{
    for (const struct record *event; !guest.inside_block && (event = events_next());) {
        if (event->time < guest_time())
            return events_diverged("the program ran past it");
        if (event->time > guest_time() || record_place(event->kind) != BEFORE_BLOCK)
            break;
        replay.passed_wanted_event |= is_wanted(event);
        TRY(apply_event(0));
    }
    if (!guest.inside_block)
        events_start_block();
    return NULL;
}

/* This comes at the last moment, so that no stop shows the stale value. */
static struct error *apply_stale_load(void)
{
    struct error *error = is_due(RECORD_STALE) ? events_apply(0) ?: events_apply_effects() : NULL;
    replay.failed |= error != NULL;
    return error;
}

/* Runs towards the start of block `time`, as far as the next event, or by one instruction. */
static struct error *run_towards(uint64_t time, bool one_instruction, struct run_result *result)
{
    TRY(checks_allow(guest_time() + 1));
    if (checks_passed().is_last)
        time = MIN(time, checks_passed().time);
    if (contexts_running()->in_call)
        return events_diverged("the running thread is still in a system call");
    if (is_at_split()) {
        *result = (struct run_result){.stop = RUN_PAUSED};
        return NULL;
    }
    replay_pass_breakpoint();
    TRY(apply_stale_load());
    const struct record *event = events_next();
    if (event && needs_stop(event))
        time = MIN(time, event->time);
    else if (event)
        time = MIN(time, event->time + BLOCKS_PAST_OWN_STOP);
    if (event && event->kind == RECORD_FAULT)
        kept_code_stop_awaiting();
    instrument_prepare();
    time = MIN(time, events_awaited_position().time);
    if (one_instruction || time <= guest_time())
        *result = run_one_instruction();
    else if (replay.observer.on_breakpoint && !replay.observer.stops_for)
        *result = run_blocks_passing(time - 1, replay.next_poll, pass_breakpoint_on_the_way);
    else
        *result = run_blocks(time - 1, replay.next_poll);
    return check_stop(result);
}

static struct error *pass_stop(const struct run_result *result)
{
    if (result->stop != RUN_PAUSED && result->stop != RUN_BREAKPOINT)
        TRY(apply_event(result->length));
    /* At once, so that the instruction there has one position: that at which it runs. */
    if (is_at_split())
        TRY(apply_event(0));
    return apply_awaited_effects() ?: apply_events_between_blocks();
}

static bool enters_last_call(void)
{
    if (!replay.observer.enters_last_call || !is_due(RECORD_SYSCALL))
        return false;
    uint64_t number = events_next()->syscall.number;
    return number != SYS_exit_group && number != SYS_execve && number != SYS_execveat;
}

static bool is_at_end(void)
{
    const struct log_process *process = replay_process();
    while (guest_time() >= process->blocks && may_have_more_blocks()) {
        if (guest_time() == process->blocks && enters_last_call()) {
            replay.entered_block = guest_time();
            return false;
        }
        if (replay.observer.on_waiting)
            replay.observer.on_waiting();
        log_await(replay.log, process->id);
    }
    if (guest_time() != process->blocks)
        return guest_time() > process->blocks;
    if (is_due(RECORD_FAULT))
        return is_at_recorded_fault();
    /* The fault may yet follow an rdtsc in the same block. */
    return !(is_due(RECORD_INSTRUCTION) && ended_by_fault(process));
}

static bool should_stop(void)
{
    if (guest.inside_block || guest.completed < replay.next_poll)
        return false;
    replay.next_poll = guest.completed + BLOCKS_BETWEEN_POLLS;
    return replay.observer.should_stop && replay.observer.should_stop();
}

static bool leads_into_last_block(struct position target)
{
    return target.time == guest_time() && target.pc &&
           (is_due(RECORD_SYSCALL) || is_due(RECORD_INSTRUCTION)) && !is_at_last_instruction();
}

static bool is_at_wanted_event(void)
{
    return replay.observer.stops_for &&
           (replay.passed_wanted_event || is_wanted(replay_imminent_event()));
}

static bool is_at(struct position target)
{
    if (target.pc == LAST_INSTRUCTION)
        return guest_time() == target.time && is_at_last_instruction();
    return guest_time() == target.time &&
           (target.pc ? guest.cpu->registers.rip == target.pc : !guest.inside_block);
}

static struct error *run_to(struct position target, bool heed_breakpoints, enum replay_stop *stop)
{
    replay.passed_wanted_event = false;
    for (bool moved = false;; moved = true) {
        uint64_t pc = guest.cpu->registers.rip, time = guest_time();
        if (watchpoints_take_stop() && moved && heed_breakpoints)
            *stop = STOP_WATCHPOINT;
        else if (is_at(target))
            *stop = STOP_ARRIVED;
        else if (guest_time() > target.time ||
                 (guest_time() == target.time && guest.inside_block && pc > target.pc))
            return error_new("block %" PRIu64 " has no instruction at 0x%" PRIx64, target.time,
                             target.pc);
        else if (moved && heed_breakpoints && translation_has_breakpoint(pc))
            *stop = STOP_BREAKPOINT;
        else if (moved && is_at_wanted_event())
            *stop = STOP_EVENT;
        else if (is_at_end() && !leads_into_last_block(target))
            *stop = STOP_END;
        else if (moved && should_stop())
            *stop = STOP_INTERRUPTED;
        else {
            struct run_result result;
            TRY(run_towards(MIN(target.time, replay_process()->blocks), false, &result));
            bool has_come_to_call = result.stop == RUN_SYSCALL &&
                                    (guest.cpu->registers.rip != pc || guest_time() != time);
            /* A tick may have found the thread just where its block is split. */
            if ((!has_come_to_call || !is_at_wanted_event()) && !(is_at_split() && is_at(target)))
                TRY(pass_stop(&result));
            continue;
        }
        return NULL;
    }
}

static struct error *step(enum replay_stop *stop)
{
    struct run_result result;
    *stop = is_at_end() ? STOP_END : STOP_ARRIVED;
    if (*stop == STOP_END)
        return NULL;
    TRY(run_towards(UINT64_MAX, true, &result));
    TRY(pass_stop(&result));
    if (watchpoints_take_stop())
        *stop = STOP_WATCHPOINT;
    return NULL;
}

static struct error *finish(enum replay_stop *stop)
{
    TRY(run_to(POSITION_END, false, stop));
    if (*stop != STOP_END)
        return NULL;
    replay.last_position = replay_position();
    /* Events after the last block's may be incomplete, if the recording was cut short. */
    while (events_next() && guest_time() <= replay_process()->blocks &&
           events_next()->time <= replay_process()->blocks + 1) {
        struct run_result result;
        TRY(run_towards(UINT64_MAX, true, &result));
        TRY(pass_stop(&result));
    }
    /* If the process was killed, its last events are as well checked as they ever will be. */
    TRY(checks_allow(CHECKED_TO_THE_END));
    checks_learn((struct checked){.time = CHECKED_TO_THE_END});
    return NULL;
}

static struct error *run_to_fork(uint64_t time)
{
    enum replay_stop stop = STOP_ARRIVED;
    if (guest_time() < time)
        TRY(run_to((struct position){time, 0}, false, &stop));
    if (stop == STOP_INTERRUPTED)
        return error_interrupted();
    /* The child's own checks say nothing of what its parent did. */
    TRY(checks_require(time + 1));
    while (guest_time() == time) {
        struct run_result result;
        TRY(run_towards(time + 1, false, &result));
        /* The call's effects are the parent's alone. */
        if (result.stop == RUN_SYSCALL)
            return events_apply(result.length);
        TRY(pass_stop(&result));
    }
    return error_new("the recording is damaged: process %" PRIu32 " did not fork at time %" PRIu64,
                     replay_process()->id, time);
}

static const struct log_process *process_of(uint32_t id, enum process_origin origin)
{
    const struct log_contents *contents = log_contents(replay.log);
    if (id < 1 || id > contents->process_count || contents->processes[id - 1]->origin != origin)
        return NULL;
    return contents->processes[id - 1];
}

static struct error *begin_stream(uint32_t process)
{
    replay.next_poll = replay.entered_block = 0;
    TRY(events_begin(replay.log, process));
    return apply_events_between_blocks();
}

static struct error *enter_child(uint32_t process)
{
    const struct log_process *child = process_of(process, PROCESS_FORKED);
    if (!child || child->parent != replay_process()->id || child->parent_time < guest_time())
        return error_new("process %" PRIu32 " is no later child of this one", process);
    return run_to_fork(child->parent_time) ?: begin_stream(process);
}

static struct error *note_failure(struct error *error)
{
    replay.failed |= error && error->kind == ERROR_DIVERGED;
    return error;
}

/* A replay that has diverged, or has run past its end, holds a state that never was. */
bool replay_can_run(void)
{
    return !replay.failed && !replay.last_position.time;
}

static struct error *end_run(struct error *error)
{
    instrument_pause();
    return note_failure(error);
}

#define IF_RUNNABLE(call) \
    (replay_can_run() ? end_run(call) : error_new("this replay cannot run any further"))

struct error *replay_check_position(void)
{
    return checks_require(time_to_check(replay_position()));
}

bool replay_is_at_last_check(void)
{
    return checks_passed().is_last && guest_time() == checks_passed().time && !guest.inside_block;
}

struct error *replay_begin(struct log *log, uint32_t process)
{
    ASSERT(!replay.log);
    replay.log = log;
    if (!process_of(process, PROCESS_EXECUTED) && !process_of(process, PROCESS_MIDWAY))
        return error_new("the recording has no program that starts as process %" PRIu32, process);
    kept_code_plan(log, log_process(log, process));
    return note_failure(begin_stream(process));
}

struct error *replay_restore(struct log *log, const struct index_entry *entry, int index)
{
    ASSERT(!replay.log);
    replay.log = log;
    return note_failure(restoring_load(log, entry, index) ?: events_apply_effects());
}

struct error *replay_enter_child(uint32_t process)
{
    return IF_RUNNABLE(enter_child(process));
}

struct error *replay_run_to(struct position target, enum replay_stop *stop)
{
    return IF_RUNNABLE(run_to(target, !replay.observer.on_breakpoint, stop));
}

struct error *replay_step(enum replay_stop *stop)
{
    return IF_RUNNABLE(step(stop));
}

struct error *replay_finish(enum replay_stop *stop)
{
    return IF_RUNNABLE(finish(stop));
}
