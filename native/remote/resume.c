#include <string.h>

#include "remote/answers.h"
#include "support/printable.h"

/* GDB's own numbers. */
enum {
    GDB_NO_SIGNAL = 0,
    GDB_SIGINT = 2,
    GDB_SIGTRAP = 5
};

static const char *const halt_reasons[] = {
    [HALT_STEPPED] = "",
    [HALT_BREAKPOINT] = "swbreak:;",
    [HALT_START] = "replaylog:begin;",
    [HALT_END] = "replaylog:end;",
};

struct stop {
    int signal;
    const char *reason;
    int32_t tid; /* ANY_THREAD for the one that is running. */
};

static void tell_user(struct target *target, const char *message)
{
    AUTO_FREE char *text = printable_copy(message);
    AUTO_FREE char *line = format_text("usample: %s\n", text);
    AUTO_DRAFT struct draft packet = {0};
    FILE *stream = draft_begin(&packet);
    fputc('O', stream);
    write_hex(stream, line, strlen(line));
    fclose(stream);
    connection_send(&target->connection, packet.bytes, packet.size);
}

static void explain_end(struct target *target)
{
    const struct log_process *process = target->process;
    AUTO_FREE char *message = NULL;
    if (process->ending == ENDING_SIGNALLED && sigabbrev_np(process->ending_code))
        message = format_text("SIG%s ends the process here", sigabbrev_np(process->ending_code));
    else if (process->ending == ENDING_EXECUTED)
        message = format_text("the process executes another here; see `info processes`");
    if (message)
        tell_user(target, message);
}

/* GDB is never shown a replay that has gone wrong. It gets the block before the failure, if that is
 * later than `origin` and can be reached. */
static void retreat(struct timeline *timeline, struct position origin)
{
    struct position before = {timeline_state(timeline)->position.time - 1, 0};
    if (position_before(origin, before)) {
        struct error *error = timeline_go(timeline, before);
        if (!error)
            return;
        error_free(error);
    }
    error_free(timeline_go(timeline, origin));
}

/* Only the end of a step is something that GDB does not announce. Until the jump is disarmed, any
 * further step stays where it is. */
static struct stop jump(struct target *target, const struct resumption *how)
{
    if (target->jump_state == JUMP_ARMED) {
        struct position origin = timeline_state(target->motion.timeline)->position;
        target->jump_state = JUMP_MADE;
        target->jump_error = motion_jump(&target->motion, target->jump_target);
        if (target->jump_error && target->jump_error->kind != ERROR_INTERRUPTED)
            error_free(timeline_go(target->motion.timeline, origin));
    }
    return (struct stop){how->step ? GDB_SIGTRAP : GDB_NO_SIGNAL, "", how->tid};
}

/* One thread's step can end with another about to run, which may stand on a breakpoint. */
static bool has_unreported_hit(const struct target *target, const struct resumption *how)
{
    const struct client_state *state = timeline_state(target->motion.timeline);
    return !how->alone && state->running_tid != target->reported_tid &&
           state->running_tid != how->tid && map_get(&target->motion.breakpoints, state->rip);
}

static struct stop move(struct target *target, const struct resumption *how, bool backwards)
{
    struct position origin = timeline_state(target->motion.timeline)->position;
    enum halt halt = HALT_BREAKPOINT;
    struct error *error = NULL;
    if (backwards)
        error = motion_backwards(&target->motion, how, &halt);
    else if (!has_unreported_hit(target, how))
        error = motion_forwards(&target->motion, how, &halt);

    if (error) {
        bool interrupted = error->kind == ERROR_INTERRUPTED;
        if (!interrupted) {
            tell_user(target, error->message);
            retreat(target->motion.timeline, origin);
        }
        error_free(error);
        return (struct stop){interrupted ? GDB_SIGINT : GDB_NO_SIGNAL, "", ANY_THREAD};
    }
    if (halt == HALT_END)
        explain_end(target);
    return (struct stop){GDB_SIGTRAP, halt_reasons[halt],
                         halt == HALT_STEPPED ? how->tid : ANY_THREAD};
}

void resume_target(struct target *target, struct resumption how, bool backwards, FILE *reply)
{
    if (how.step && how.tid == ANY_THREAD)
        how.tid = target->stepping_tid;
    struct stop stop =
        target->jump_state == JUMP_NONE ? move(target, &how, backwards) : jump(target, &how);

    if (stop.signal == GDB_SIGINT || target->jump_error)
        target->connection.interrupt_pending = false;

    /* GDB fails an assertion if it hears of a thread that it has not let run. */
    if (how.alone)
        stop.tid = how.tid;
    else if (stop.tid == ANY_THREAD)
        stop.tid = timeline_state(target->motion.timeline)->running_tid;
    target->reported_tid = target->selected_tid = stop.tid;
    fprintf(reply, "T%02x%sthread:p%x.%x;", stop.signal, stop.reason, target->process->pid,
            stop.tid);
}
