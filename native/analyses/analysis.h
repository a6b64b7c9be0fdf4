/* A question that is asked of a replay, inside its process. An analysis says what it wants to be
 * told, looks at the guest through bbcount/replay/replay.h, guest/memory.h and guest/space.h, and
 * sends its answer to the controller as the rows that exchange/contracts.h lists for it. The other
 * headers in this folder are the services that analyses share.
 *
 * A replay runs any set of analyses, each once at most, so their state can be static. One is
 * attached at the start of a process or, if its controller allows, shortly before its slice. It is
 * copied by fork, and goes on into a forked child. It must send the same rows on every run.
 *
 * It need not think about checks. What it sends is held back until one has passed, and after a
 * divergence it is run again, in a replay that stops at the last. */
#pragma once

#include "analyses/loaded_modules.h"
#include "analyses/points.h"
#include "bbcount/replay/replay.h"
#include "bbcount/translate/instrument/stream.h"
#include "exchange/contracts.h"

/* The end of a range that goes on as long as a growing process does. The real one takes its place
 * just before `on_range_end`. */
#define OPEN_END (UINT64_MAX >> 1)

/* A slice. The events that come before a block belong to the block before, so slices tile. */
struct analysis_range {
    uint64_t start, end;             /* Blocks, both included. */
    uint64_t whole_start, whole_end; /* Of the range that it was cut from. */
    int32_t tid;                     /* The one thread that is of interest, or 0. */
    int32_t has_history;             /* Whether the analyses were attached at the very start. */
};

/* Any may be NULL. Events, modules and probes are reported before the range too. */
struct analysis {
    /* With its row NAME_options, which lasts, or NULL. */
    struct error *(*attach)(const void *options);

    /* Those that are there already come just after `attach`. Without this, modules may not be
     * followed, and loaded_module_at then finds none. */
    void (*on_module_loaded)(struct loaded_module *module);
    /* Its probes have been removed. */
    void (*on_module_unloaded)(struct loaded_module *module);
    /* After those first modules, and before any code runs. */
    void (*on_start)(void);
    /* As in struct replay_observer. */
    void (*before_event)(const struct record *event);
    void (*after_event)(const struct record *event);
    void (*on_output)(unsigned stream, uint64_t stamp, const void *bytes, size_t size);

    /* At the start of the range's first block. */
    void (*on_range_start)(void);
    /* The code that the threads of interest run in the range. */
    stream_consumer *on_batch;
    bool reads_tallies; /* `on_batch` takes them in place of records, which is quicker. */
    /* At the end of a slice but the last: whether the next, which begins knowing nothing, is right.
     * If not, the range grows by that slice. An analysis that has this is cut only when alone. */
    bool (*can_be_cut)(void);
    /* At the start of the block after the range; or else at the process's last position, where its
     * threads still exist. The last block then runs. Not called if a divergence comes first. */
    void (*on_range_end)(void);
    /* Sends what is left to send. Called at the last check before a divergence too. */
    void (*finish)(void);
    /* In the range, all that a growing log has of the process has been replayed, and all rows have
     * been sent. It may ask, but not send. An analysis that has this is shown the start of a call
     * that has yet to return, and does without `on_range_end`. */
    void (*on_waiting)(void);
    /* After `finish`, where the replay is to be renewed (server/renewal.h) and get this analysis
     * again. Readies what is LASTING, and says whether it can. Without this, it cannot. */
    bool (*prepare_renewal)(void);
    bool calls_guest; /* In `finish`, which then comes after the others'. */
};

/* For analyses */

/* As `prepare_renewal`, for one with nothing that lasts. */
bool analysis_keeps_nothing(void);

/* NULL until the run that has the range is under way. */
const struct analysis_range *analysis_range(void);
/* Whether the range has started, and the thread is one of interest. */
bool analysis_selects(int32_t tid);
bool analysis_selects_running(void);
bool analysis_is_first_slice(void);
bool analysis_is_last_slice(void);
/* If the analysis was attached midway, this does not return: the slice is run again from the very
 * start, and must then begin with the rows that it has sent. */
void analysis_require_history(void);
/* Only one that is alone may write to the guest before its `finish`. */
bool analysis_is_alone(void);

/* Sends a row, which is a structure or its initializer in braces. Only from `on_range_start` on,
 * and in `finish`. */
#define SEND_ROW(name, ...) analysis_send(&name##_row_type, (const struct name[]){__VA_ARGS__})
/* Waits for the controller's answer to a row. A replay that has to start again asks again, and must
 * get the same answers. */
#define ASK(name, ...) analysis_ask(&name##_row_type, (const struct name[]){__VA_ARGS__})
/* The answer's next row, which lasts until the next, or NULL. Its texts and lists last until the
 * next question. */
#define NEXT_ANSWER(name) ((const struct name *)analysis_next_answer(&name##_row_type))

void analysis_send(const struct row_type *type, const void *row);
void analysis_ask(const struct row_type *type, const void *row);
const void *analysis_next_answer(const struct row_type *type);
/* The rows so far go out as soon as a check has passed after them, without waiting for more. */
void analysis_flush(void);

/* In place of `on_batch`: the code of every thread from now on, in at least this detail. */
void analysis_stream(enum stream_detail detail, stream_consumer *consumer);
/* The same, for a consumer that can do with STREAM_STRETCHES. See stream_find_regions. */
void analysis_stream_stretches(region_finder *finder, stream_consumer *consumer);
/* Ends the analysis early. Only its `finish` is still called, though the replay may run on. With an
 * error, all analyses end, and none finishes. */
void analysis_stop(struct error *error);

/* For services, which keep some state for each analysis */

/* The number of the analysis that is being called. */
size_t analysis_current(void);
/* Comes before a call of another. False if that must not be called. */
bool analysis_switch(size_t number);

#define FOR_EACH_ANALYSIS(number)                              \
    for (size_t number = 0; number < ANALYSIS_COUNT; number++) \
        if (analysis_switch(number))

/* For the server */

struct analysis_controller {
    void (*send)(const void *bytes, size_t size);
    const void *(*ask)(const void *question, size_t size, size_t *answer_size);
    bool (*should_stop)(void);
    bool (*flush)(bool sends_all); /* False if some rows still wait for a check. */
};

/* The encoded options must last. */
struct error *analysis_attach(size_t number, const char *options, size_t options_size,
                              struct analysis_controller controller);
bool analysis_is_attached(void);
/* The replay must not be past the range's start. */
struct error *analysis_run(const struct analysis_range *range);
/* Whether all that are attached let the replay be renewed. They can do nothing more. */
bool analysis_prepare_renewal(void);
