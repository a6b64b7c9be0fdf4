#include "supervisor/supervisor.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "bbcount/record/core/handoff.h"
#include "supervisor/attach/attach.h"
#include "supervisor/connections.h"
#include "supervisor/deadlocks.h"
#include "supervisor/kept_pieces.h"
#include "supervisor/tree.h"
#include "support/clock.h"

/* The most that the supervisor's own death can lose, and the price is a chunk header each time. */
#define DRAIN_INTERVAL (200 * MILLISECOND)
#define FOLLOWED_DRAIN_INTERVAL (20 * MILLISECOND)
#define MAX_SURVIVORS_NAMED 5
#define HEAP_KEPT (256 << 20)
#define LARGEST_HEAP_BLOCK (16 << 20)
#define FIRST_FILES_SIZE (LARGEST_HEAP_BLOCK - (1 << 20))

static void name_survivors(struct supervisor *supervisor)
{
    AUTO_FREE char *list = NULL;
    size_t size, count = 0;
    FILE *out = open_memstream(&list, &size);
    ASSERT(out);
    MAP_FOR_EACH(entry, &supervisor->connections) {
        const struct session_process *process = CONNECTION(entry->value)->process;
        if (process && count++ < MAX_SURVIVORS_NAMED)
            fprintf(out, "%s%s (pid %d)", count > 1 ? ", " : "", process->name,
                    process->logged.outer_pid);
    }
    if (count > MAX_SURVIVORS_NAMED)
        fprintf(out, " and %zu more", count - MAX_SURVIVORS_NAMED);
    fclose(out);
    supervisor->owes_survivors = count == 0;
    if (count)
        notes_tell(&supervisor->session.notes,
                   "the program has ended; waiting for %s, which it started (Ctrl-C stops "
                   "recording)",
                   list);
}

static void check_processes(struct supervisor *supervisor)
{
    pid_list doomed = {0};
    MAP_FOR_EACH(entry, &supervisor->connections) {
        struct session_process *process = CONNECTION(entry->value)->process;
        /* The pid of one that has closed its socket may be another's by now. */
        if (process && supervisor->must_kill && !socket_has_closed((int)entry->key))
            ARRAY_PUSH(&doomed, process->logged.outer_pid);
        else if (process)
            deadlocks_check(&supervisor->session, process, supervisor->connections.count > 1);
    }
    tree_kill(&doomed);
    ARRAY_FREE(&doomed);
}

static void hear_front(struct supervisor *supervisor, int front)
{
    uint8_t request = 0;
    recv(front, &request, sizeof(request), MSG_DONTWAIT);
    outcome_hear_front(&supervisor->session.outcome, request);
    supervisor->must_kill |= request == FRONT_END_REST;
    if (request == FRONT_ENDS_RUN || request == FRONT_END_REST)
        check_processes(supervisor);
    if (!request)
        epoll_ctl(supervisor->events, EPOLL_CTL_DEL, front, NULL);
    if ((!request || request == FRONT_STOP) && supervisor->dismissal.is_possible)
        supervisor->dismissal.due_at = 0;
    else if (request == FRONT_STOP)
        supervisor->must_stop = true;
    else if (request == FRONT_NAME_SURVIVORS)
        name_survivors(supervisor);
}

static void drain_all(struct supervisor *supervisor)
{
    struct session *session = &supervisor->session;
    uint64_t settled = session_stamp(session);
    MAP_FOR_EACH(entry, &supervisor->connections) {
        struct session_process *process = CONNECTION(entry->value)->process;
        if (!connection_is_recording(session, CONNECTION(entry->value)))
            continue;
        uint64_t next_stamp = session_next_stamp(session, process);
        settled = MIN(settled, next_stamp);
        session_drain(session, process);
    }
    if (session->output->is_followed)
        session_settle(session, settled);
    if (session->history)
        keeper_tick(&supervisor->keeper);
    if (supervisor->owes_survivors)
        name_survivors(supervisor);
}

static void check_dismissal(struct supervisor *supervisor)
{
    if (supervisor->is_for_debugger && supervisor->session.outcome.is_left_running)
        supervisor->dismissal.due_at = 0;
    if (dismissal_begins(&supervisor->dismissal, &supervisor->session))
        MAP_FOR_EACH(entry, &supervisor->connections)
            dismissal_give_notice(CONNECTION(entry->value)->process, (int)entry->key);
    supervisor->must_stop |= dismissal_is_overdue(&supervisor->dismissal, &supervisor->session);
}

static void serve_all(struct supervisor *supervisor, int front)
{
    uint64_t interval =
        supervisor->session.output->is_followed ? FOLLOWED_DRAIN_INTERVAL : DRAIN_INTERVAL;
    uint64_t next_drain = clock_now(CLOCK_MONOTONIC) + interval, next_check = 0;
    while (supervisor->connections.count && !supervisor->must_stop) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        if (now >= next_drain) {
            drain_all(supervisor);
            next_drain = now + interval;
        }
        if (now >= next_check) {
            check_processes(supervisor);
            next_check = now + deadlocks_interval(&supervisor->session);
        }
        struct epoll_event events[64];
        check_dismissal(supervisor);
        uint64_t until_dismissal = dismissal_wait(&supervisor->dismissal, &supervisor->session);
        int patience =
            (int)(MIN(MIN(next_drain, next_check) - now, until_dismissal) / MILLISECOND) + 1;
        int count = epoll_wait(supervisor->events, events, COUNT_OF(events),
                               supervisor->session.state_owner ? 0 : patience);
        if (!count && supervisor->session.state_owner)
            session_advance_state(&supervisor->session);
        for (int index = 0; index < count; index++) {
            int socket = events[index].data.fd;
            if (socket == front)
                hear_front(supervisor, front);
            else if (supervisor->session.history && socket == supervisor->keeper.events)
                keeper_serve(&supervisor->keeper);
            else
                connection_serve(supervisor, CONNECTION(map_get(&supervisor->connections, socket)));
        }
    }
}

static void cut_survivors(struct supervisor *supervisor)
{
    struct session *session = &supervisor->session;
    MAP_FOR_EACH(entry, &supervisor->connections) {
        struct session_process *process = CONNECTION(entry->value)->process;
        if (process && process->ring.shared &&
            process->ring.shared->ending == ENDING_LEFT_RUNNING) {
            session_end_process(session, process);
            continue;
        }
        session->has_gaps = true;
        notes_warn(&session->notes, 0, "recording was stopped while processes were still running");
        if (process)
            session_cut_process(session, process, NULL);
    }
}

static void make_room_for_many_processes(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    /* Chunks come and go by the megabyte; fresh pages for each would cost more than the copy. */
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
    mallopt(M_TRIM_THRESHOLD, HEAP_KEPT);
    /* The first process waits while its files are read into the top of the heap. */
    AUTO_FREE char *top = reallocate(NULL, FIRST_FILES_SIZE, 1);
    madvise(top + -(uintptr_t)top % getpagesize(), FIRST_FILES_SIZE, MADV_HUGEPAGE);
}

static struct feed_blob store_for_first_process(void *files, int fd, uint64_t offset,
                                                uint64_t length)
{
    files_keep_if_jitdump(files, 1, fd);
    return files_store(files, 0, fd, offset, length);
}

static void attach_first_process(struct supervisor *supervisor, const struct first_process *first,
                                 const char *engine)
{
    struct session *session = &supervisor->session;
    struct attachment attachment;
    struct error *error =
        attach(first->pid, first->parking, first->options, engine,
               (struct file_store){store_for_first_process, &session->files}, &attachment);
    AUTO_CLOSE int program = attachment.program;
    AUTO_CLOSE int perf_map = attachment.perf_map;
    if (error) {
        notes_tell(&session->notes, "%s", error->message);
        error_free(error);
        session->has_failed = true;
        return;
    }
    session->first_warning = attachment.warning;
    session->has_earlier_perf_map = perf_map >= 0;
    files_keep_perf_map(&session->files, 1, perf_map);
    connections_add(supervisor, NULL, attachment.socket);
    struct connection *connection =
        CONNECTION(map_get(&supervisor->connections, attachment.socket));
    if (connection)
        connection->program = originals_hold(&supervisor->originals, program);
}

enum session_result supervise(const struct output *output, const struct first_process *first,
                              int front, const char *engine)
{
    make_room_for_many_processes();
    struct supervisor supervisor = {.events = epoll_create1(EPOLL_CLOEXEC),
                                    .front_pid = first->front_pid,
                                    .lookups = lookups_start(engine)};
    output_mark_growing(output);
    session_start(&supervisor.session, output, front, first->warning);
    struct cache_folder *folder = first->uses_cache ? cache_folder_open() : NULL;
    supervisor.session.files.pieces = kept_pieces_in(folder);
    supervisor.kept = kept_translations_start(folder, supervisor.lookups.engine, first->options);
    log_writer_note_guarded(supervisor.session.writer, first->options & OPTION_GUARD_HEAP);
    supervisor.session.outcome.awaits_front = !first->pid;
    supervisor.session.is_chaotic = first->options & OPTION_CHAOS;
    supervisor.session.chaos_seed = first->chaos_seed;
    connections_watch(&supervisor, front);
    if (supervisor.session.history) {
        keeper_begin(&supervisor.keeper, &supervisor.session);
        connections_watch(&supervisor, supervisor.keeper.events);
    }
    if (first->pid)
        attach_first_process(&supervisor, first, engine);
    else
        connections_add(&supervisor, NULL, first->feed);
    supervisor.is_for_debugger = first->parking->bay;
    supervisor.dismissal = dismissal_plan(&supervisor.session, first->options, first->duration);
    serve_all(&supervisor, front);
    if (supervisor.connections.count)
        cut_survivors(&supervisor);
    if (supervisor.session.has_begun)
        outcome_await_front(&supervisor.session.outcome, &output->keeping, front);
    if (supervisor.session.history)
        keeper_finish(&supervisor.keeper);
    enum session_result result = session_finish(&supervisor.session);
    kept_translations_finish(supervisor.kept);
    cache_folder_make_room(folder);
    return result;
}
