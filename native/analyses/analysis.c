#include "analyses/analysis.h"

#include "analyses/probes.h"
#include "analyses/threads.h"
#include "bbcount/replay/ahead.h"
#include "stacks/generated/listed_code.h"

/* Between dense points the guest hardly runs, so the replay seldom asks whether to stop. */
#define POINTS_BETWEEN_POLLS 16

#define DECLARE(name, ...) extern const struct analysis name##_analysis;
ANALYSIS_LIST(DECLARE)
#define ADDRESS(name, ...) &name##_analysis,
static const struct analysis *const analyses[] = {ANALYSIS_LIST(ADDRESS)};

static struct {
    uint32_t attached, active; /* A bit for each analysis; and for those that have not stopped. */
    size_t current;
    struct decoded_row options[ANALYSIS_COUNT];
    stream_consumer *consumers[ANALYSIS_COUNT];
    region_finder *find_region;
    size_t finding; /* The analysis that has it. */
    struct analysis_controller controller;
    struct analysis_range range;
    bool has_range, range_started, follows_modules;
    struct error *failure;
    struct text encoded;
    struct row_stream answer;
    struct decoded_row answer_row;
} host;

#define TELL(callback, ...)             \
    FOR_EACH_ANALYSIS(number)           \
        if (analyses[number]->callback) \
    analyses[number]->callback(__VA_ARGS__)

size_t analysis_current(void)
{
    return host.current;
}

bool analysis_switch(size_t number)
{
    host.current = number;
    return host.active >> number & 1;
}

bool analysis_is_attached(void)
{
    return host.attached;
}

bool analysis_is_alone(void)
{
    return host.attached == 1U << host.current;
}

const struct analysis_range *analysis_range(void)
{
    return host.has_range ? &host.range : NULL;
}

bool analysis_selects(int32_t tid)
{
    return host.range_started && (!host.range.tid || host.range.tid == tid);
}

bool analysis_selects_running(void)
{
    return analysis_selects(replay_running_thread()->tid);
}

bool analysis_is_first_slice(void)
{
    return host.range.start == host.range.whole_start;
}

bool analysis_is_last_slice(void)
{
    return host.range.end == host.range.whole_end;
}

void analysis_require_history(void)
{
    if (host.has_range && !host.range.has_history)
        ASK(history_question, {replay_position().time});
}

void analysis_stop(struct error *error)
{
    host.active &= error ? 0 : ~(1U << host.current);
    if (host.failure)
        error_free(error);
    else
        host.failure = error;
}

/* Rows */

static void encode(const struct row_type *type, const void *row)
{
    host.encoded.count = 0;
    row_encode(&contracts[host.current], type, row, &host.encoded);
}

void analysis_send(const struct row_type *type, const void *row)
{
    ASSERT(host.has_range);
    encode(type, row);
    host.controller.send(host.encoded.items, host.encoded.count);
}

void analysis_ask(const struct row_type *type, const void *row)
{
    encode(type, row);
    host.answer = (struct row_stream){0};
    host.answer.bytes.items = (char *)host.controller.ask(host.encoded.items, host.encoded.count,
                                                          &host.answer.bytes.count);
}

const void *analysis_next_answer(const struct row_type *type)
{
    struct decoded_row *row = &host.answer_row;
    ASSERT(!row_stream_peek(&host.answer, &contracts[host.current], row));
    ASSERT(!row->type || row->type == type);
    host.answer.used += row->size;
    return row->type ? row->members : NULL;
}

/* What the replay reports */

static void on_batch(const struct stream_batch *batch)
{
    FOR_EACH_ANALYSIS(number) {
        if (host.consumers[number])
            host.consumers[number](batch);
        else if (analyses[number]->on_batch && analysis_selects_running())
            analyses[number]->on_batch(batch);
    }
}

void analysis_stream(enum stream_detail detail, stream_consumer *consumer)
{
    host.consumers[host.current] = consumer;
    struct error *error = stream_start(detail, on_batch);
    if (error)
        analysis_stop(error);
}

static struct code_region find_region(uint64_t address, bool is_busy)
{
    size_t caller = host.current;
    struct code_region region = {0};
    if (analysis_switch(host.finding))
        region = host.find_region(address, is_busy);
    host.current = caller;
    return region;
}

void analysis_stream_stretches(region_finder *finder, stream_consumer *consumer)
{
    ASSERT(!host.find_region);
    host.find_region = finder;
    host.finding = host.current;
    stream_find_regions(find_region);
    analysis_stream(STREAM_STRETCHES, consumer);
}

static void on_module_loaded(struct loaded_module *module)
{
    TELL(on_module_loaded, module);
}

static void on_module_unloaded(struct loaded_module *module)
{
    FOR_EACH_ANALYSIS(number)
        probes_remove_range(module->start, module->end);
    TELL(on_module_unloaded, module);
}

static void refresh_modules(void)
{
    if (host.follows_modules)
        loaded_modules_refresh(on_module_loaded, on_module_unloaded);
}

static void before_event(const struct record *event)
{
    TELL(before_event, event);
}

static void after_event(const struct record *event)
{
    refresh_modules();
    listed_code_follow(event);
    TELL(after_event, event);
}

static void on_output(unsigned stream, uint64_t stamp, const void *bytes, size_t size)
{
    TELL(on_output, stream, stamp, bytes, size);
}

static void on_breakpoint(const struct registers *registers)
{
    size_t caller = host.current; /* Which may be calling the guest. */
    for (uint32_t left = host.attached; left; left &= left - 1)
        if (analysis_switch(__builtin_ctz(left)))
            probes_run(registers);
    host.current = caller;
}

void analysis_flush(void)
{
    host.controller.flush(false);
}

/* A call may wait for ever, so the checks before it are trusted as at the end of a recording that
 * was cut short there. */
static void on_waiting(void)
{
    size_t caller = host.current;
    if (host.range_started && host.controller.flush(replay_running_thread()->in_call))
        TELL(on_waiting);
    host.current = caller;
}

static bool should_stop(void)
{
    return (!host.active && host.has_range) || host.controller.should_stop();
}

struct error *analysis_attach(size_t number, const char *options, size_t options_size,
                              struct analysis_controller controller)
{
    ASSERT(number < ANALYSIS_COUNT && !(host.attached >> number & 1));
    const struct analysis *analysis = analyses[number];
    TRY(row_decode(options, options_size, &host.options[number]));
    host.controller = controller;
    static struct replay_observer observer = {.should_stop = should_stop,
                                              .before_event = before_event,
                                              .after_event = after_event,
                                              .on_thread_end = threads_end,
                                              .on_breakpoint = on_breakpoint};
    if (analysis->on_output)
        observer.on_output = on_output;
    if (analysis->on_waiting)
        observer.on_waiting = on_waiting;
    observer.enters_last_call = analysis->on_waiting && !host.attached;
    replay_observe(&observer);
    host.follows_modules |= analysis->on_module_loaded != NULL;
    refresh_modules();
    host.attached |= 1U << number;
    host.active |= 1U << number;
    host.current = number;
    if (analysis->attach)
        TRY(analysis->attach(options_size ? host.options[number].members : NULL));
    for (size_t index = 0; analysis->on_module_loaded && loaded_module(index); index++)
        analysis->on_module_loaded(loaded_module(index));
    if (analysis->on_start)
        analysis->on_start();
    return NULL;
}

/* Running */

static struct error *heed(enum replay_stop stop)
{
    return stop == STOP_INTERRUPTED && host.active ? error_interrupted() : NULL;
}

static struct error *run_to(uint64_t time, enum replay_stop *stop)
{
    *stop = STOP_INTERRUPTED;
    if (host.active)
        TRY(replay_run_to((struct position){.time = time}, stop));
    return heed(*stop);
}

static struct error *follow_points(void)
{
    bool has_more = true;
    for (uint64_t count = 1; has_more; count++) {
        TRY(points_pass_next(&has_more));
        if (count % POINTS_BETWEEN_POLLS == 0 && host.controller.should_stop())
            return heed(STOP_INTERRUPTED);
    }
    return NULL;
}

static bool takes_over_next_slice(void)
{
    FOR_EACH_ANALYSIS(number) {
        if (!analyses[number]->can_be_cut || analysis_is_last_slice())
            continue;
        ASSERT(analysis_is_alone());
        ASK(cut_question, {host.range.start, host.range.end, analyses[number]->can_be_cut()});
        uint64_t end = NEXT_ANSWER(cut_answer)->end;
        return TAKE(host.range.end, end) != end;
    }
    return false;
}

/* Where nothing will look at the guest again, that needs no copy of the replay. */
static struct error *check_range(void)
{
    bool is_needed = host.active;
    for (size_t number = 0; number < ANALYSIS_COUNT; number++)
        is_needed |= host.attached >> number & 1 && analyses[number]->finish;
    if (is_needed)
        return replay_check_position();
    replay_observe(&(struct replay_observer){0});
    return ahead_to_check(time_to_check(replay_position()));
}

static struct error *run_through(const struct analysis_range *range)
{
    enum replay_stop stop;
    TRY(run_to(range->start, &stop));
    host.range_started = true;
    TELL(on_range_start);
    FOR_EACH_ANALYSIS(number)
        if (analyses[number]->on_batch)
            analysis_stream(analyses[number]->reads_tallies ? STREAM_TALLIES : STREAM_PIECES, NULL);
    TRY(follow_points());
    do {
        TRY(run_to(host.range.end + 1, &stop));
    } while (stop == STOP_ARRIVED && takes_over_next_slice());
    bool runs_last_block = stop == STOP_END && host.active;
    if (runs_last_block)
        TRY(checks_allow(CHECKED_TO_THE_END));
    if (host.range.end == OPEN_END)
        host.range.end = host.range.whole_end = replay_process()->blocks;
    TELL(on_range_end);
    if (runs_last_block && host.active)
        TRY(replay_finish(&stop));
    TRY(heed(stop));
    return check_range();
}

/* Each is alone meanwhile, so that it can call the guest unseen. */
static void finish_all(bool calls_guest)
{
    for (size_t number = 0; number < ANALYSIS_COUNT && !host.failure; number++) {
        host.active = host.attached & 1U << number;
        if (analyses[number]->calls_guest == calls_guest)
            TELL(finish);
    }
}

struct error *analysis_run(const struct analysis_range *range)
{
    if (!host.attached || host.has_range)
        return error_new("this replay has no analysis to run");
    host.range = *range;
    host.has_range = true;
    struct error *error = run_through(range);
    bool is_cut_back = error && error->kind == ERROR_DIVERGED && replay_is_at_last_check();
    if (is_cut_back && !host.active)
        error_free(TAKE(error, NULL));
    if (!error || is_cut_back) {
        stream_stop();
        finish_all(false);
        finish_all(true);
    }
    /* A failure may be no more than a sign that the replay has diverged. */
    if (!host.failure || (error && error->kind == ERROR_DIVERGED))
        return error;
    error_free(error);
    return TAKE(host.failure, NULL);
}

bool analysis_keeps_nothing(void)
{
    return true;
}

bool analysis_prepare_renewal(void)
{
    for (size_t number = 0; number < ANALYSIS_COUNT; number++) {
        bool (*prepare)(void) = analyses[number]->prepare_renewal;
        if (host.attached >> number & 1 && !(host.has_range && prepare && prepare()))
            return false;
    }
    return true;
}
