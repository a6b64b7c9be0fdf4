/* Controls a replay, which runs confined in a process of its own (usample-replay).
 *
 * Every reply is checked, as the recording's code runs in that process; addresses and names in
 * replies are still whatever it says. If the process dies, each later call is an error that says
 * so. No process outlives its client, or this program. Nothing here installs a signal handler,
 * raises SIGPIPE or leaves a descriptor open across exec.
 *
 * Nothing but a search gives results from after the last check that passes, or succeeds there: see
 * bbcount/replay/checks.h. With ERROR_DIVERGED a sink has had all the results up to that check.
 *
 * A client and its forks may be used from any thread, but from one at a time: see on_waiting. */
#pragma once

#include "control/launcher.h"
#include "server/replies.h"

struct client;

/* Watches long work. Wherever one is taken it may be NULL, and so may its functions. */
struct client_monitor {
    /* Called about ten times a second, and when a signal arrives, with the time reached.
     * True stops the work within a second. */
    bool (*should_stop)(void *context, uint64_t time);
    void *context;
    /* Called before and after each wait for the replay. In between, the thread touches nothing that
     * clients share, so it may let go of the lock that keeps them apart. */
    void (*on_waiting)(void *context, bool is_waiting);
    /* Gives the .debug_frame in a module's debug file, or its symbols_encode, to be freed; or NULL.
     */
    void *(*read_debug_file)(void *context, const struct module_identity *module,
                             bool wants_symbols, size_t *size);
    /* Returns once the log has been extended, or has stopped growing. False stops the work. */
    bool (*await_log)(void *context);
};

/* Answers analysis_ask, for a client and its forks. The caller frees the answer. An error ends the
 * replay. */
struct client_answerer {
    struct error *(*answer)(void *context, uint32_t process, const void *question, size_t size,
                            char **answer, size_t *answer_size);
    void *context;
};

/* Stops at the process's latest saved state that is not after `at`, or else at its start. A forked
 * one is reached by replaying its ancestors, from their states if they have any. An index that
 * turns out to be wrong, here or later, is dropped from the log, and the work goes on without it.
 * The launcher must outlive the client and its forks. Being stopped is ERROR_INTERRUPTED. */
struct error *client_start(struct launcher *launcher, uint32_t process, uint64_t at,
                           const struct client_monitor *monitor, struct client **out);
/* Another client of the same process, without analyses, as client_start gives it. */
struct error *client_start_beside(const struct client *client, uint64_t at,
                                  const struct client_monitor *monitor, struct client **out);
/* The time of the process's latest saved state that is not after that one, or 0. */
uint64_t client_state_before(const struct client *client, uint64_t time);
/* A checkpoint: an independent copy. Either may be closed first. */
struct error *client_fork(struct client *client, struct client **out);
/* Says whether the replay has left its process and can begin another (server/renewal.h). If not,
 * and after any error from the second, it can only be closed. */
bool client_renew(struct client *client);
/* For an executed process. */
struct error *client_begin_again(struct client *client, uint32_t process,
                                 const struct client_monitor *monitor);
/* Takes NULL too. */
void client_close(struct client *client);

/* Kept up to date by every call, after a divergence too. Asks nothing of the replay. */
const struct client_state *client_state(const struct client *client);
const struct log_process *client_process(const struct client *client);
/* As in struct checked. It is shared with the forks that are in the same process. */
uint64_t client_checked_time(const struct client *client);

/* These two are as in bbcount/replay/replay.h. Being stopped is STOP_INTERRUPTED, after which the
 * replay can go on; it is ERROR_INTERRUPTED on the way to a child, or if the replay is deaf. */
struct error *client_run_to(struct client *client, struct position target,
                            const struct client_monitor *monitor, enum replay_stop *stop);
struct error *client_enter_child(struct client *client, uint32_t process,
                                 const struct client_monitor *monitor);

/* As analysis_attach and analysis_run. The latest answerer gets the questions of all analyses, and
 * the sink their encoded rows, cut anywhere. */
struct error *client_attach(struct client *client, uint32_t analysis, const void *options,
                            size_t size, struct client_answerer answerer,
                            const struct client_monitor *monitor);
struct error *client_analyse(struct client *client, const struct analysis_range *range,
                             const struct client_monitor *monitor, batch_sink *sink, void *context);

/* As search_run. A finding is one of the kinds that there are, and lies within the search. */
struct error *client_search(struct client *client, const struct search *search,
                            const void *triggers, size_t size, const struct client_monitor *monitor,
                            struct finding *out, enum replay_stop *stop);
/* Comes before a search's finding or the replay's state is shown: see replay_check_position. */
struct error *client_check_position(struct client *client);

/* These three are as in bbcount/replay/throwaway.h. */
struct error *client_write_memory(struct client *client, uint64_t address, const void *bytes,
                                  size_t size);
struct error *client_set_thread(struct client *client, const struct throwaway_registers *values);
struct error *client_call(struct client *client, const struct throwaway_call *call,
                          const struct client_monitor *monitor, struct throwaway_result *out,
                          enum replay_stop *stop);

/* Reads mapped memory whatever its protection, up to the first unmapped byte. `*read` may be 0. */
struct error *client_read_memory(struct client *client, uint64_t address, void *buffer, size_t size,
                                 size_t *read);
/* An unknown thread is an error. */
struct error *client_vectors(struct client *client, int32_t tid, struct vector_image *out);

/* The results of these four are each one block, names included, which the caller frees. */

/* In order of creation. */
struct error *client_threads(struct client *client, struct client_thread **out, size_t *count);
/* In order of address. A mapping's blob, if not 0, is one that the log has. */
struct error *client_mappings(struct client *client, struct mapping **out, size_t *count);
struct error *client_auxv(struct client *client, void **out, size_t *size);
/* As server/python_frames.h has them, but unchecked. */
struct error *client_python_frames(struct client *client, int32_t tid, char **out, size_t *size);
