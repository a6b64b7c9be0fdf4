/* The trace analysis, and its entries for what the kernel does: calls, signals and endings. */
#include <errno.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/ucontext.h>

#include "analyses/trace/activations.h"
#include "analyses/trace/cuts.h"
#include "analyses/trace/syscalls/descriptors.h"
#include "analyses/trace/syscalls/forms.h"
#include "analyses/trace/syscalls/rings.h"
#include "analyses/trace/tracepoints.h"
#include "bbcount/guest/memory.h"
#include "bbcount/kernel/numbers.h"
#include "replaylog/growth.h"

static struct {
    struct map exec_times;  /* At which this process started another, to that one's number. */
    size_t known_processes; /* Of the log's, in that map. */
    struct traced_thread *executing; /* The latest event is its exec. */
    uint64_t exec_time;
    struct trace_entry signal;
    uint64_t stack_before_signal;
} kernel;

static void on_range_start(void)
{
    cuts_begin();
    tracepoints_begin_range();
}

/* System calls */

static void show_restored_mask(void)
{
    struct showing showing = {.text = tracer_text(TEXT_VALUES)};
    uint64_t context = replay_running_thread()->cpu.registers.rsp;
    text_add(showing.text, "{mask=");
    show_memory(&showing, "kernel_sigset", context + offsetof(ucontext_t, uc_sigmask),
                sizeof(uint64_t));
    text_add(showing.text, "}");
}

static void begin_syscall(struct traced_thread *thread, const struct syscall *call)
{
    thread->is_in_syscall = true;
    thread->hides_syscall = false;
    thread->syscall_entry = tracer_entry(ENTRY_SYSCALL, thread);
    thread->syscall.call = *call;
    if (trace_options.omits_values)
        return;
    shown_call_begin(&thread->syscall, call, trace_options.buffer_limit);
    /* It takes no arguments, and its return follows at once. */
    if (call->number == __NR_rt_sigreturn && !trace_options.only_failed)
        show_restored_mask();
}

/* `result` is NULL if the call never returned. */
static void end_syscall(struct traced_thread *thread, const int64_t *result)
{
    uint64_t number = thread->syscall.call.number;
    if (!TAKE(thread->is_in_syscall, false))
        return;
    /* What rt_sigreturn gives is the result of the call that was interrupted. */
    bool has_failed = result && is_failure(*result) && number != __NR_rt_sigreturn;
    if (trace_options.only_failed && !has_failed)
        return;

    struct trace_entry *entry = &thread->syscall_entry;
    uint64_t start = TAKE(entry->stamp, tracer_stamp());
    if (thread->hides_syscall)
        return;
    entry->duration = entry->stamp - start;
    entry->outcome = result ? OUTCOME_RETURNED : OUTCOME_UNFINISHED;
    entry->result = result ? *result : 0;
    if (syscall_name(number))
        text_add(tracer_text(TEXT_NAME), syscall_name(number));
    else
        text_format(tracer_text(TEXT_NAME), "syscall_%#lx", number);
    if (!trace_options.omits_values) {
        shown_call_arguments(&thread->syscall, result, tracer_text(TEXT_VALUES));
        if (result)
            shown_call_result(&thread->syscall, *result, tracer_text(TEXT_RESULT));
    }
    tracer_send(entry);
}

static void send_ending(int32_t tid, enum process_ending ending, int code)
{
    struct showing showing = {.text = tracer_text(TEXT_NAME)};
    if (ending == ENDING_EXITED) {
        text_format(showing.text, "exited with %d", code);
    } else if (ending == ENDING_SIGNALLED) {
        text_add(showing.text, "killed by ");
        show_number(&showing, "signal", code);
    } else {
        text_add(showing.text, "killed without notice");
    }
    struct trace_entry entry = tracer_entry(ENTRY_EXIT, &(struct traced_thread){.tid = tid});
    tracer_send(&entry);
}

static bool is_exec(uint64_t number)
{
    return number == __NR_execve || number == __NR_execveat;
}

static void on_syscall(const struct record *event)
{
    const struct registers *registers = &replay_running_thread()->cpu.registers;
    struct syscall call = replay_running_thread()->call;
    struct traced_thread *thread = tracer_running_thread();
    if (tracer_shows_syscall(call.number)) {
        activations_settle(thread, registers);
        begin_syscall(thread, &call);
    }

    if (is_exec(call.number)) {
        kernel.executing = thread;
        kernel.exec_time = event->time;
    }
    if (call.number != __NR_exit && call.number != __NR_exit_group)
        return;
    end_syscall(thread, NULL);
    activations_end(thread);
    if (call.number == __NR_exit && replay_thread_count() > 1 && trace_options.shows_endings)
        send_ending(thread->tid, ENDING_EXITED, (uint8_t)call.arguments[0]);
}

/* The process that the latest exec started, or 0. */
static uint32_t find_successor(void)
{
    const struct log_contents *contents = log_contents(replay_log());
    while (kernel.known_processes < contents->process_count) {
        const struct log_process *process = contents->processes[kernel.known_processes++];
        if (process->parent == replay_process()->id && process->origin == PROCESS_EXECUTED)
            map_put(&kernel.exec_times, process->parent_time, process->id);
    }
    return map_get(&kernel.exec_times, kernel.exec_time);
}

/* In a growing log the new process may be yet to come, or a warning that it is not recorded. */
static bool may_have_successor(const struct record *next)
{
    const struct log_contents *contents = log_contents(replay_log());
    for (size_t index = 0; contents->is_growing && index < contents->warning_count; index++)
        if (contents->warnings[index].process == replay_process()->id)
            return false;
    return next ? next->kind != RECORD_RETURN : replay_process()->ending == ENDING_EXECUTED;
}

/* An exec lasts until the new program begins, or until its caller's process goes on after vfork. */
static void end_exec(const struct record *next)
{
    struct traced_thread *thread = TAKE(kernel.executing, NULL);
    if (!thread)
        return;
    while (!find_successor())
        if (!may_have_successor(next) || !log_await(replay_log(), 0))
            return;
    uint64_t executed_by = log_start_stamp(replay_log(), find_successor());
    tracer_wait_until(MIN(executed_by, next ? next->stamp : UINT64_MAX));
    end_syscall(thread, &(int64_t){0});
    activations_end(thread);
}

/* Signals */

static void begin_signal(const struct record *event)
{
    const struct registers *registers = &replay_running_thread()->cpu.registers;
    struct traced_thread *thread = tracer_running_thread();
    activations_settle(thread, registers);
    kernel.signal = tracer_entry(ENTRY_SIGNAL, thread);
    /* One that follows the last block of a cut keeps the time that it has in the whole. */
    if (replay_process()->ending == ENDING_LEFT_RUNNING)
        kernel.signal.time = event->time;
    kernel.signal.pc = event->kind == RECORD_FAULT ? replay_position().pc : 0;
    kernel.stack_before_signal = registers->rsp;
}

/* The recording has all of a signal's details only in the frame of its handler. */
static void end_signal(const struct record *event)
{
    const struct registers *registers = &replay_running_thread()->cpu.registers;
    siginfo_t framed, known = signal_of_event(event);
    size_t size = event->kind == RECORD_FAULT ? sizeof(known) : offsetof(siginfo_t, si_pid);
    if (event->kind == RECORD_SIGNAL && registers->rsp != kernel.stack_before_signal &&
        guest_read(registers->rsi, &framed, sizeof(framed)) && framed.si_signo == known.si_signo) {
        known = framed;
        size = sizeof(known);
    }
    show_number(&(struct showing){.text = tracer_text(TEXT_NAME)}, "signal", known.si_signo);
    show_value(&(struct showing){.text = tracer_text(TEXT_VALUES)}, "siginfo_t", &known, size);
    tracer_send(&kernel.signal);
    kernel.signal.tid = 0;
}

/* Events */

static void before_event(const struct record *event)
{
    end_exec(event);
    tracer_note_event(event);
    bool is_signal = event->kind == RECORD_SIGNAL || event->kind == RECORD_FAULT;
    if (event->kind == RECORD_SYSCALL && analysis_selects_running())
        on_syscall(event);
    else if (is_signal && trace_options.shows_signals && analysis_selects_running())
        begin_signal(event);
    if (event->kind == RECORD_SYSCALL && trace_options.names_descriptors)
        descriptors_begin_call(&replay_running_thread()->call);
}

static void after_event(const struct record *event)
{
    rings_after_event(event);
    if (trace_options.names_descriptors)
        descriptors_after_event(event);
    if (kernel.signal.tid)
        end_signal(event);
    if (event->kind == RECORD_RETURN && analysis_selects_running())
        end_syscall(tracer_running_thread(), &(int64_t){unzigzag(event->returned.result)});
    tracer_pass_event();
}

static bool has_reached_end(void)
{
    const struct analysis_range *range = analysis_range();
    return range && range->end >= replay_process()->blocks && !replay_next_event();
}

static void end_thread(struct traced_thread *thread)
{
    bool has_executed = has_reached_end() && replay_process()->ending == ENDING_EXECUTED &&
                        is_exec(thread->syscall.call.number);
    end_syscall(thread, has_executed ? &(int64_t){0} : NULL);
    activations_end(thread);
}

static struct error *attach(const void *options)
{
    trace_options = *(const struct trace_options *)options;
    tracer_begin(end_thread);
    return NULL;
}

static bool can_be_cut(void)
{
    return cuts_is_clean() && !kernel.executing;
}

static void on_waiting(void)
{
    const struct replay_thread *thread = replay_running_thread();
    ASK(trace_pause, {log_growth(replay_log(), replay_process()->id), tracer_least_stamp(),
                      thread->in_call && !kernel.executing});
}

static void finish(void)
{
    if (cuts_hand_over())
        return;
    const struct log_process *process = replay_process();
    end_exec(replay_next_event());
    for (size_t index = 0; index < replay_thread_count(); index++)
        end_thread(tracer_thread(replay_thread(index)));
    if (trace_options.shows_endings && has_reached_end() && analysis_selects(process->pid) &&
        process->ending != ENDING_CUT_SHORT && process->ending != ENDING_LEFT_RUNNING &&
        process->ending != ENDING_EXECUTED)
        send_ending(process->pid, process->ending, process->ending_code);
    SEND_ROW(end_of_listing, {true});
}

const struct analysis trace_analysis = {
    .attach = attach,
    .on_module_loaded = tracepoints_add_module,
    .on_module_unloaded = tracepoints_remove_module,
    .before_event = before_event,
    .after_event = after_event,
    .on_range_start = on_range_start,
    .can_be_cut = can_be_cut,
    .on_waiting = on_waiting,
    .finish = finish,
    .prepare_renewal = analysis_keeps_nothing,
};
