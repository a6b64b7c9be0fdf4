#include "supervisor/session.h"

#include <sys/param.h>

#include "supervisor/first_state.h"
#include "support/clock.h"

/* More than a store takes to reach another processor, and than a stamp is used again for. */
#define STAMP_MARGIN MILLISECOND
/* Beyond this, a process waits for its first state to be written. */
#define MOST_HELD_BYTES (256UL << 20)

void session_start(struct session *session, const struct output *output, int front,
                   const char *first_warning)
{
    *session = (struct session){
        .output = output,
        .first_warning = first_warning,
        .monotonic_start = clock_now(CLOCK_MONOTONIC),
        .files.notes = &session->notes,
    };
    const struct keeping *keeping = &output->keeping;
    session->writer = log_writer_start(keeping->last ? keeping->blob_file : output->fd,
                                       clock_now(CLOCK_REALTIME));
    session->notes = (struct notes){front, session->writer, .holds_warnings = keeping->last};
    if (keeping->last) {
        session->history = allocate(sizeof(*session->history));
        *session->history = (struct history){.file.fd = keeping->tape_file,
                                             .kept_amount = keeping->last,
                                             .keeps_size = keeping->is_size};
    } else {
        log_writer_note_peers(session->writer);
        session->has_only_peers = true;
    }
}

void session_set_apart(struct session *session)
{
    if (TAKE(session->has_only_peers, false))
        log_writer_note_apart(session->writer);
}

static void report_write_failure(struct session *session, int failure, const char *consequence)
{
    if (!failure || session->cannot_write)
        return;
    session->cannot_write = session->has_failed = true;
    notes_tell(&session->notes, "cannot write %s: %s; %s", session->output->name, strerror(failure),
               consequence);
}

bool session_can_write(struct session *session)
{
    int failure = session->history ? session->history->file.failure : 0;
    report_write_failure(session, failure ?: log_writer_failure(session->writer),
                         session->has_begun ? "the recording stops here, and the program runs on"
                                            : "the program runs unrecorded");
    return !session->cannot_write;
}

void session_report_gap(struct session *session, const struct session_process *process,
                        const char *text)
{
    session->has_gaps = session->has_failed = true;
    if (process)
        notes_warn(&session->notes, process->logged.id, "%s (pid %d) %s", process->name,
                   process->logged.outer_pid, text);
    else
        notes_warn(&session->notes, 0, "a process %s", text);
}

/* If it is kept, the recording takes the place of what was there. */
static void place_output(struct session *session, bool is_kept)
{
    if (TAKE(session->has_placed_output, true))
        return;
    struct error *error = NULL;
    if (is_kept)
        error = output_keep(session->output);
    else
        output_discard(session->output);
    if (error) {
        session->has_failed = true;
        notes_tell(&session->notes, "%s", error->message);
        error_free(error);
    }
}

static char *name_of(const struct log_process *start)
{
    const char *path = start->command_size && *start->command ? start->command : start->executable;
    const char *slash = strrchr(path, '/');
    return format_text("%.64s", slash ? slash + 1 : path);
}

static void begin_recording(struct session *session, const struct log_process *first)
{
    bool can_write = session_can_write(session);
    if (session->history && session->output->replaces)
        place_output(session, false); /* Each save has a draft of its own. */
    else if (!can_write || !(session->history || session->output->keeping.needs_failure))
        place_output(session, can_write);
    session->program_name = name_of(first);
    session->has_begun = true;
    session->outcome.program_pid = first->outer_pid;
    if (session->first_warning)
        notes_warn(&session->notes, 0, "%s", session->first_warning);
}

struct session_process *session_find(const struct session *session, uint32_t id)
{
    return (struct session_process *)map_get(&session->processes, id);
}

static bool lacks_successor(const struct session_process *process)
{
    return process->logged.ending == ENDING_EXECUTED && !process->has_successor &&
           !process->left_with_warning;
}

void session_release(struct session *session, struct session_process *process)
{
    process->is_released = true;
    if (!session->history || lacks_successor(process))
        return;
    map_remove(&session->processes, process->logged.id);
    free(process->name);
    free(process);
}

/* A child's replay runs through its parent's stream, which therefore goes into the file first.
 * False if that stream lacks the fork. */
static bool join_parent(struct session *session, struct log_process *child)
{
    if (child->parent == 0 || child->parent > session->process_count) {
        child->parent = 0;
        return child->origin != PROCESS_FORKED;
    }
    struct session_process *parent = session_find(session, child->parent);
    if (!parent)
        return true;
    session_finish_state(session);
    session_drain(session, parent);
    if (child->origin == PROCESS_FORKED)
        return parent->logged.ending != ENDING_CUT_SHORT;
    parent->has_successor |= parent->logged.outer_pid == child->outer_pid;
    if (parent->is_released)
        session_release(session, parent);
    return true;
}

static void update_history(struct session *session, struct session_process *process)
{
    session->history->stamp = session_stamp(session);
    history_update(process->ring.kept, &process->logged);
    if (history_wants_segment(session->history, process->ring.kept))
        process->ring.shared->wish = FEED_WISH_SEGMENT;
}

static void begin_history(struct session *session, struct session_process *process)
{
    session->history->stamp = session_stamp(session);
    process->ring.history = session->history;
    process->ring.kept = history_open_process(session->history, &process->logged);
    update_history(session, process);
}

struct session_process *session_begin_process(struct session *session,
                                              const struct log_process *start, uid_t user,
                                              int *ring_fd)
{
    if (!session->has_begun) {
        session->first_user = user;
        begin_recording(session, start);
    }
    struct session_process *process = allocate(sizeof(*process));
    struct log_process *logged = &process->logged;
    *logged = *start;
    logged->is_chaotic = session->is_chaotic;
    logged->chaos_seed = session->chaos_seed;
    process->name = name_of(start);
    process->user = user;
    process->began_at = clock_now(CLOCK_REALTIME_COARSE);
    if (start->origin == PROCESS_MIDWAY && session->has_earlier_perf_map)
        process->began_at = 0;

    if (session_can_write(session) && join_parent(session, logged)) {
        logged->id = ++session->process_count;
        if (!session->history)
            log_writer_add_process(session->writer, logged);
        logged->threads = 1;
        map_put(&session->processes, logged->id, (uint64_t)process);
        struct error *error = ring_create(session->history ? session->output->keeping.front : 0,
                                          &process->ring, ring_fd);
        if (!error && session->history)
            begin_history(session, process);
        if (error) {
            error = error_wrap(error, "is not recorded");
            session_report_gap(session, process, error->message);
            error_free(error);
        }
    }
    logged->ending = process->ring.shared ? ENDING_KILLED : ENDING_CUT_SHORT;
    logged->executable = logged->command = NULL;
    return process;
}

static void store_listings(struct session *session, struct session_process *process)
{
    struct log_process *logged = &process->logged;
    logged->perf_map_blob =
        files_store_perf_map(&session->files, logged, process->user, process->began_at);
    logged->jitdump_blob = files_store_jitdump(&session->files, logged->id);
    if (session->history)
        update_history(session, process);
}

static void close_stream(struct session *session, struct session_process *process)
{
    struct log_process *logged = &process->logged;
    if (logged->ending == ENDING_CUT_SHORT) {
        logged->ending_code = 0;
        session->has_gaps = true;
    }
    if (logged->deadlock_time != logged->blocks)
        logged->deadlock_time = 0;
    if (logged->ending == ENDING_EXECUTED)
        process->left_with_warning = TAKE(logged->ending_code, 0) == FEED_LEAVES_WITH_WARNING;
    if (process->ring.held) {
        first_state_drop(&process->ring);
        session->state_owner = NULL;
    }
    logged->ended_at = session->changed_at = session_stamp(session);
    store_listings(session, process);
    files_forget(&session->files, logged->id);
    if (session->history)
        history_end(session->history, TAKE(process->ring.kept, NULL), has_crashed(logged));
    else
        log_writer_end_process(session->writer, logged);
    ring_destroy(&process->ring);
    outcome_note_ending(&session->outcome, logged);
    /* In a search, the front may yet say that the user has caused it. */
    if (session->outcome.has_failed && !session->history && !session->output->keeping.is_search)
        place_output(session, true);
}

static void cut(struct session *session, struct session_process *process, const char *reason)
{
    if (reason) {
        AUTO_FREE char *text = format_text("is recorded only in part: %s", reason);
        session_report_gap(session, process, text);
    }
    process->logged.ending = ENDING_CUT_SHORT;
    close_stream(session, process);
}

void session_drain(struct session *session, struct session_process *process)
{
    uint64_t tail = process->ring.tail;
    if (process->ring.shared && !ring_drain(&process->ring, session->writer, &process->logged))
        cut(session, process, "it wrote over the recorder's memory");
    if (process->ring.tail != tail)
        session->changed_at = session_stamp(session);
    if (process->ring.kept)
        update_history(session, process);
}

void session_catch_up(struct session *session, struct session_process *process)
{
    session_drain(session, process);
    if (process->ring.shared)
        store_listings(session, process);
}

void session_begin_state(struct session *session, struct session_process *process, int socket)
{
    session_drain(session, process);
    if (!process->ring.shared || session->state_owner)
        return;
    first_state_begin(&process->ring, dup(socket));
    session->state_owner = process;
    process->has_state = true;
}

void session_advance_state(struct session *session)
{
    struct session_process *process = session->state_owner;
    enum state_progress progress;
    do
        progress = first_state_advance(&process->ring, session->writer, &process->logged);
    while (progress == STATE_COMING && process->ring.held->rest.count > MOST_HELD_BYTES);
    if (progress == STATE_COMING)
        return;
    session->state_owner = NULL;
    session->changed_at = session_stamp(session);
    if (progress == STATE_LOST && process->ring.shared)
        cut(session, process, "the fork that was copying its memory has died");
}

void session_finish_state(struct session *session)
{
    while (session->state_owner)
        session_advance_state(session);
}

bool session_awaits_state(const struct session *session)
{
    const struct session_process *first = session_find(session, 1);
    const struct segment *latest =
        first && first->ring.kept ? history_latest(first->ring.kept) : NULL;
    return session->state_owner ||
           (latest && latest->number == 0 && latest->state == SEGMENT_COPYING);
}

uint64_t session_stamp(const struct session *session)
{
    return clock_now(CLOCK_MONOTONIC) - session->monotonic_start;
}

uint64_t session_next_stamp(const struct session *session, const struct session_process *process)
{
    uint64_t now = session_stamp(session), stamping = process->ring.shared->stamping;
    if (process->ring.held)
        return 0;
    return stamping ? MIN(stamping - 1, now) : now;
}

void session_settle(struct session *session, uint64_t stamp)
{
    bool has_news = session->changed_at + STAMP_MARGIN > session->settled_at;
    if (session->history || !has_news || stamp <= session->settled_at + STAMP_MARGIN)
        return;
    session->settled_at = stamp - STAMP_MARGIN;
    log_writer_settle(session->writer, session->settled_at);
}

void session_end_process(struct session *session, struct session_process *process)
{
    session_finish_state(session);
    session_drain(session, process);
    if (process->ring.shared && process->logged.origin == PROCESS_MIDWAY && !process->has_state)
        cut(session, process, "its first state never came");
    if (process->ring.shared)
        close_stream(session, process);
}

void session_cut_process(struct session *session, struct session_process *process,
                         const char *reason)
{
    session_finish_state(session);
    session_drain(session, process);
    if (process->ring.shared)
        cut(session, process, reason);
}

void session_name_lost_programs(struct session *session)
{
    for (uint32_t id = 1; id <= session->process_count; id++) {
        const struct session_process *process = session_find(session, id);
        if (process && lacks_successor(process) && !session->outcome.is_ended_by_force)
            notes_warn(&session->notes, id, "%s executed a program that is not in the recording",
                       process->name);
    }
}

enum session_result session_finish(struct session *session)
{
    if (!session->has_begun) {
        output_discard(session->output);
        return session->has_failed ? SESSION_FAILED : SESSION_NEVER_BEGUN;
    }
    enum session_result result =
        session->outcome.is_left_running ? SESSION_LEFT_RUNNING : SESSION_RECORDED;
    session_name_lost_programs(session);
    place_output(session, session->outcome.has_failed && !session->history);
    if (session->output->keeping.is_search && session->outcome.has_failed)
        notes_signal(&session->notes, NOTE_FAILED);
    else if (session->output->keeping.needs_failure && session->outcome.has_failed &&
             !session->has_failed)
        notes_tell(&session->notes, "the run failed, and its recording is in %s",
                   session->output->name);
    report_write_failure(session, log_writer_finish(session->writer, !session->has_gaps),
                         "the recording is cut short");
    return session->has_failed ? SESSION_FAILED : result;
}
