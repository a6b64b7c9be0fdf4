#include "bbcount/record/recorder.h"

#include <stdio.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/processor.h"
#include "bbcount/guest/vectors.h"
#include "bbcount/record/async/async.h"
#include "bbcount/record/calls/calls.h"
#include "bbcount/record/calls/lending.h"
#include "bbcount/record/calls/procfs.h"
#include "bbcount/record/calls/quick_calls.h"
#include "bbcount/record/chaos/chaos.h"
#include "bbcount/record/core/descriptors.h"
#include "bbcount/record/core/host_clock.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/notice.h"
#include "bbcount/record/core/stops.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/departure/departure.h"
#include "bbcount/record/guard/guard.h"
#include "bbcount/record/inputs.h"
#include "bbcount/record/memory/address_limit.h"
#include "bbcount/record/memory/copying_fork.h"
#include "bbcount/record/memory/lazy.h"
#include "bbcount/record/memory/mappings.h"
#include "bbcount/record/memory/objects.h"
#include "bbcount/record/memory/placement.h"
#include "bbcount/record/memory/vdso.h"
#include "bbcount/record/portable.h"
#include "bbcount/record/reuse.h"
#include "bbcount/record/seccomp/confinement.h"
#include "bbcount/record/segments.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/startup.h"
#include "bbcount/record/threads/carrying.h"
#include "bbcount/record/threads/rseq.h"
#include "bbcount/record/threads/slices.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/translate/debug.h"
#include "bbcount/translate/translation.h"

/* Interrupts enabled, and the bit that is always set. */
#define INITIAL_FLAGS 0x202

static struct {
    struct log_process process;
    unsigned options;
    char *processor;
    bool warned_of_trap_flag;
} recorder;

unsigned recorder_options(void)
{
    return recorder.options;
}

void recorder_add_option(enum recording_option option)
{
    recorder.options |= option;
}

static void record_call(unsigned length)
{
    const struct registers *registers = &guest.cpu->registers;
    uint64_t rax = registers->rax;
    struct syscall call = call_in(registers);
    bool in_vdso = vdso_contains(registers->rip);
    if (!in_vdso)
        lending_begin(&call);
    journal_call(in_vdso ? RECORD_VDSO_CALL : RECORD_SYSCALL, length);
    if (running->filter && !confinement_admits(&call, rax, length))
        return;
    if (recorder.options & OPTION_KEEP_LAST && running == carrier)
        segments_before_call(&call);
    int64_t result = RESULT_RESTART;
    if (in_vdso)
        result = inputs_serve_vdso(&call);
    else if (!running->signals.interrupted)
        result = running == carrier ? async_record_call(&call) : call_record(&call);
    if (recorder.options & OPTION_GUARD_HEAP && call.number == SYS_mmap && !is_failure(result))
        guard_code((int)call.arguments[4], result, result + PAGE_UP(call.arguments[1]));
    bool restored = call.number == SYS_rt_sigreturn && result != RESULT_RESTART;
    if (restored)
        ticks_return((int64_t)registers->rax);
    else
        call_end(rax, length, result);
}

static void record_pause(void)
{
    uint64_t now = journal_now();
    if (journal_is_heartbeat_due(now))
        journal_event(&(struct record){.kind = RECORD_HEARTBEAT});
    rseq_check_at_pause();
    if (running == carrier)
        async_at_pause();
    if (chaos_is_active())
        chaos_at_pause();
    else
        slice_check();
    if (running->has_stop)
        return;
    threads_check_at_pause();
    ticks_at_pause(now);
}

static void record_fault(const struct fault *fault, unsigned length)
{
    if (fault->unsupported && notice_give_way(fault->unsupported)) {
        journal_warn("the signal that ends its recording is the recorder's, and was not delivered");
        signals_log_fault(fault);
        return;
    }
    if (fault->unsupported)
        journal_warn("the program tried %s, and was given SIG%s", fault->unsupported,
                     fault->signal == SIGILL ? "ILL" : "SEGV");
    signals_deliver_fault(fault, length);
}

/* Nothing may come between the two tries of an instruction, which may have done a part. */
static struct run_result run_guest_until(uint64_t limit, uint64_t enough)
{
    struct run_result result;
    do
        result = run_blocks(limit, enough);
    while (result.stop == RUN_FAULT && lazy_take_fault(&result.fault));
    return result;
}

static struct run_result run_guest(uint64_t enough)
{
    return recorder.options & OPTION_CHAOS ? chaos_run(run_guest_until, enough)
                                           : run_guest_until(UINT64_MAX, enough);
}

static void attend_between_blocks(void)
{
    if (recorder.options & OPTION_KEEP_LAST && !notice_has_come())
        segments_check();
    signals_deliver();
    if (notice_has_come()) {
        segments_end_fork();
        departure_attempt();
        signals_deliver();
    }
}

/* On return the stop is that of the running thread, which may be another by then. */
static struct run_result run_to_stop(void)
{
    while (!TAKE(running->has_stop, false)) {
        if (!guest.inside_block && running == carrier)
            attend_between_blocks();
        else if (!guest.inside_block && carrying_yield_if_needed())
            continue;
        uint64_t blocks = MIN(slice_blocks(), ticks_blocks());
        blocks = async_limit_blocks(MIN(blocks, notice_blocks()));
        uint64_t enough = guest.completed + blocks;
        struct run_result result =
            stops_are_set() ? stops_run(run_guest, enough) : run_guest(enough);
        if (running == carrier || !carrying_hand_over(&result))
            return result;
    }
    return running->stop;
}

void recorder_run(void)
{
    for (;;) {
        struct run_result result = run_to_stop();
        if (run_saw_trap_flag() && !TAKE(recorder.warned_of_trap_flag, true))
            journal_warn("the program set the trap flag to single-step itself, which was ignored");
        switch (result.stop) {
        case RUN_SYSCALL:
            record_call(result.length);
            lazy_end_call();
            objects_end_call();
            chaos_after_call();
            break;
        case RUN_INPUT:
            inputs_record_instruction(recorder.options & OPTION_PORTABLE);
            break;
        case RUN_FAULT:
            record_fault(&result.fault, result.length);
            break;
        default:
            record_pause();
        }
    }
}

struct record recorder_start_event(void)
{
    return (struct record){RECORD_START, .start = {running->tid, guest_start_vectors()},
                           recorder.processor, strlen(recorder.processor)};
}

void recorder_begin_stream(int socket)
{
    recorder.process.pid = running->pid;
    guest.completed = 0;
    journal_begin(descriptors_adopt_socket(socket), &recorder.process);
    struct record start = recorder_start_event();
    journal_event(&start);
    feed_set_threads(journal_feed(), 1);
    if (recorder.options & OPTION_CHAOS)
        chaos_begin();
}

void recorder_continue_as_child(void)
{
    struct feed *feed = journal_feed();
    recorder.process.origin = PROCESS_FORKED;
    recorder.process.parent = feed->process;
    recorder.process.parent_time = guest.completed;
    int socket = feed_connect(feed->socket);
    feed_drop(feed);
    threads_begin(running);
    recorder_begin_stream(socket);
    copying_fork_forget();
    mappings_after_fork();
    reuse_after_fork();
    notice_resume();
    ticks_begin();
}

static struct log_process describe_process(const struct handoff *handoff, char *const *arguments)
{
    AUTO_FREE char *path =
        feed_path_of(&(struct feed){.socket = handoff->socket}, handoff->executable);
    char *command;
    size_t size;
    FILE *words = open_memstream(&command, &size);
    ASSERT(words);
    for (; *arguments; arguments++)
        fwrite(*arguments, 1, strlen(*arguments) + 1, words);
    fclose(words);
    struct log_process process = {
        .parent = handoff->parent,
        .origin = PROCESS_EXECUTED,
        .parent_time = handoff->parent_time,
        .executable = format_text("%s", *path ? path : handoff->filename),
        .command = command,
        .command_size = size,
    };
    procfs_set_executable(handoff->executable, process.executable);
    return process;
}

static void end_by_signal(enum process_ending ending, int32_t code)
{
    segments_end_fork();
    objects_before_end();
    threads_end_group(ending, code);
}

void recorder_begin_signals(uint64_t mask)
{
    signals_begin(mask, end_by_signal);
    if (recorder.options & OPTION_LEAVES)
        notice_begin(objects_before_end);
}

struct error *recorder_prepare(unsigned options, const struct log_process *process,
                               char *const *environment)
{
    recorder.options = options;
    recorder.process = *process;
    recorder.processor = processor_describe(options & OPTION_PORTABLE);
    guest.vector_components = processor_vectors(options & OPTION_PORTABLE);
    guest.packs_vectors = options & OPTION_LEAVES && host_packs_vectors();
    placement_use_far_code(options & OPTION_FAR_CODE);
    debug_configure(environment);
    TRY(run_prepare());
    run_serve_calls(quick_call_record);
    if (options & OPTION_CHAOS) {
        quick_calls_suspend(); /* Any call may be followed by a hold. */
    } else {
        translation_offer_spin_hints();
        carrying_enable();
    }
    host_clock_prepare();
    return NULL;
}

struct error *recorder_start(const struct handoff *handoff, char *const *arguments)
{
    struct log_process process = describe_process(handoff, arguments);
    TRY(recorder_prepare(handoff->options, &process, handoff->environment));

    struct thread *thread = thread_allocate();
    if (!thread)
        return error_from_errno("cannot allocate a stack");
    thread->descriptors = descriptors_create(handoff->streams);
    thread_use_signal_stack(thread);
    threads_begin(thread);
    recorder_begin_stream(handoff->socket);
    if (handoff->options & OPTION_PORTABLE)
        portable_begin();
    address_limit_inherit(handoff->address_limit);
    confinement_inherit(handoff->filters);
    recorder_begin_signals(handoff->signal_mask);
    journal_register(GUEST_FLAGS, INITIAL_FLAGS);
    if (handoff->options & OPTION_GUARD_HEAP)
        vdso_add_guard();
    uint32_t program;
    TRY(startup_load(&(struct startup){handoff->executable, handoff->filename, arguments,
                                       handoff->environment, handoff->options & OPTION_GUARD_HEAP},
                     &program));
    close(handoff->executable);
    reuse_take_translations(program);
    threads_note_name();
    ticks_begin();
    /* So that the time spent loading is not taken for the first blocks'. */
    journal_event(&(struct record){.kind = RECORD_HEARTBEAT});
    signals_resume();
    recorder_run();
}
