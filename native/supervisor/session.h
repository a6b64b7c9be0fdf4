/* One recording in the making: its processes from their first word to their end, and what they ask
 * for. It knows nothing of sockets. */
#pragma once

#include "supervisor/files.h"
#include "supervisor/outcome.h"
#include "supervisor/output.h"
#include "supervisor/ring.h"

/* See deadlocks.h. */
struct stall {
    uint64_t blocks, since;
    unsigned traits;
    bool is_judged;
};

struct session_process {
    struct log_process logged; /* Without its texts. */
    char *name;
    uid_t user;
    uint64_t began_at; /* By the clock that stamps files. */
    struct ring ring;  /* There for as long as it is being recorded. */
    bool has_successor, left_with_warning, has_state;
    bool is_sandboxed, is_released;
    struct stall stall; /* The latest that was confirmed. */
};

struct session {
    const struct output *output;
    const char *first_warning;
    struct log_writer *writer; /* With a history, it gets only the blobs. */
    struct history *history;   /* For --keep-last, or NULL. */
    char *program_name;
    uid_t first_user; /* Of the first process, as it began. */
    struct notes notes;
    struct files files;
    uint64_t monotonic_start;
    struct map processes; /* By id. With a history, they are forgotten after their end. */
    uint32_t process_count;
    uint64_t changed_at, settled_at;     /* Stamps. */
    struct session_process *state_owner; /* Whose first state is coming, or NULL. */
    bool has_earlier_perf_map;           /* The first process opened it before it was adopted. */
    struct outcome outcome;
    bool is_chaotic;
    uint64_t chaos_seed;
    bool has_placed_output; /* It has been kept or discarded. */
    bool has_begun, has_gaps;
    bool has_only_peers; /* As the recording has it. */
    bool has_failed;     /* The user has been told why. */
    bool cannot_write;
};

enum session_result {
    SESSION_RECORDED,
    SESSION_LEFT_RUNNING, /* The same, and the first process runs on. */
    SESSION_FAILED,       /* It has said why. */
    SESSION_NEVER_BEGUN,  /* No process announced itself, and the output was left alone. */
};

/* The session must not move afterwards. `first_warning` may be NULL. */
void session_start(struct session *session, const struct output *output, int front,
                   const char *first_warning);
/* Notes that a process has entered a sandbox or changed its user, or may have. */
void session_set_apart(struct session *session);
enum session_result session_finish(struct session *session);
/* False once the file takes no more. The first such answer tells the user. */
bool session_can_write(struct session *session);

/* If the process can be recorded it has a ring, and `*ring_fd` is that ring's memory. */
struct session_process *session_begin_process(struct session *session,
                                              const struct log_process *start, uid_t user,
                                              int *ring_fd);
/* NULL if there is none, or no longer. */
struct session_process *session_find(const struct session *session, uint32_t id);
/* Says that its connection has closed, after which it may be freed. */
void session_release(struct session *session, struct session_process *process);
/* Warns of those that were executed and have not begun. */
void session_name_lost_programs(struct session *session);

/* These do nothing for a process that is not being recorded. */
void session_drain(struct session *session, struct session_process *process);
/* Drains it, and gives the history its listings as they are now. */
void session_catch_up(struct session *session, struct session_process *process);
void session_end_process(struct session *session, struct session_process *process);
/* Stops recording it while it runs on. With a reason, that is a failure. */
void session_cut_process(struct session *session, struct session_process *process,
                         const char *reason);

/* See first_state.h. The second is for as long as there is a `state_owner`. */
void session_begin_state(struct session *session, struct session_process *process, int socket);
void session_advance_state(struct session *session);
void session_finish_state(struct session *session);
/* Whether a first state is coming, there or into the history. */
bool session_awaits_state(const struct session *session);

/* Microseconds since recording began. */
uint64_t session_stamp(const struct session *session);
/* No later than the stamp of any event that the process has yet to append. */
uint64_t session_next_stamp(const struct session *session, const struct session_process *process);
/* Tells a reader that follows the file that all events before this stamp have been drained. */
void session_settle(struct session *session, uint64_t stamp);

/* Something that `process`, which may be NULL, did or started is missing from the recording. */
void session_report_gap(struct session *session, const struct session_process *process,
                        const char *text);
