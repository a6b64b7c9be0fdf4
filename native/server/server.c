#include "server/server.h"

#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "analyses/analysis.h"
#include "analyses/loaded_modules.h"
#include "analyses/worker.h"
#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/replay/lazy_pages.h"
#include "replaylog/growth.h"
#include "server/confinement.h"
#include "server/fork_server.h"
#include "server/keeper.h"
#include "server/python_frames.h"
#include "server/renewal.h"
#include "server/saving.h"
#include "server/scout.h"
#include "server/wire.h"
#include "stacks/generated/listed_code.h"
#include "stacks/unwind/pc_table.h"
#include "support/array.h"
#include "support/clock.h"

/* One request, as its handler sees it. */
struct job {
    struct log *log;
    struct replay_request request;
    int descriptor;
    enum replay_stop stop;
    bool renews;
};

static ARRAY(char) long_payload;

static uint32_t process_to_enter(const struct job *job)
{
    if (!log_contents(job->log)->is_growing)
        log_shorten(job->log, job->request.process.id, job->request.process.blocks);
    return job->request.process.id;
}

static struct error *entered(struct error *error)
{
    if (!error)
        listed_code_begin();
    return error;
}

static struct error *serve_begin(struct job *job)
{
    return entered(replay_begin(job->log, process_to_enter(job)));
}

/* The index is closed again before any of the recording's code runs. */
static struct error *serve_restore(struct job *job)
{
    size_t size;
    struct index_entry entry;
    memcpy(&entry, wire_payload(&size), sizeof(entry));
    process_to_enter(job);
    AUTO_CLOSE int index = dup2(job->descriptor, SERVER_INDEX);
    if (job->descriptor != SERVER_INDEX)
        close(job->descriptor);
    if (index < 0)
        return error_new("too many files are open");
    return entered(replay_restore(job->log, &entry, index));
}

static struct error *serve_enter_child(struct job *job)
{
    return entered(replay_enter_child(process_to_enter(job)));
}

/* A run that has not diverged may still be past its last check. So may one that has failed, and
 * then the divergence is what went wrong. */
static struct error *checked(struct error *error)
{
    if (!error)
        return replay_check_position();
    struct error *cause =
        error->kind == ERROR_FAILURE && replay_can_run() ? replay_check_position() : NULL;
    if (cause && cause->kind == ERROR_DIVERGED)
        error = TAKE(cause, error);
    error_free(cause);
    return error;
}

static struct error *serve_run_to(struct job *job)
{
    return checked(replay_run_to(job->request.target, &job->stop));
}

static struct error *serve_run_for(struct job *job)
{
    return saving_run(job->request.stretch.microseconds, job->request.stretch.end, &job->stop);
}

static struct error *serve_save_changes(struct job *job)
{
    (void)job;
    return saving_send_changes();
}

static struct error *serve_check(struct job *job)
{
    (void)job;
    return replay_check_position();
}

static struct error *serve_part(struct job *job)
{
    (void)job;
    size_t size;
    const char *part = wire_payload(&size);
    ARRAY_APPEND(&long_payload, part, size);
    return NULL;
}

static struct error *serve_attach(struct job *job)
{
    TRY(serve_part(job));
    __auto_type options = TAKE(long_payload, (__typeof__(long_payload)){0});
    return analysis_attach(
        job->request.analysis, options.items, options.count,
        (struct analysis_controller){wire_add, wire_ask, wire_should_stop, wire_flush});
}

static struct error *serve_analyse(struct job *job)
{
    wire_hold_data();
    struct error *error = analysis_run(&job->request.range);
    return error ? checked(error) : NULL;
}

static struct error *serve_search(struct job *job)
{
    static struct finding found;
    TRY(serve_part(job));
    size_t size = TAKE(long_payload.count, 0);
    struct error *error = search_run((const struct search *)long_payload.items, size,
                                     wire_should_stop, &found, &job->stop);
    if (error)
        return checked(error);
    wire_add(&found, sizeof(found));
    return NULL;
}

static struct error *serve_write_memory(struct job *job)
{
    size_t size;
    const char *bytes = wire_payload(&size);
    return throwaway_write(job->request.memory.address, bytes, size);
}

static struct error *serve_set_thread(struct job *job)
{
    (void)job;
    size_t size;
    struct throwaway_registers values;
    memcpy(&values, wire_payload(&size), sizeof(values));
    return throwaway_set_registers(&values);
}

static struct error *serve_call(struct job *job)
{
    static struct throwaway_result result;
    TRY(lazy_pages_forbid_absent());
    TRY(throwaway_run(&job->request.call, wire_should_stop, &result, &job->stop));
    wire_add(&result, sizeof(result));
    return NULL;
}

static struct error *serve_read_memory(struct job *job)
{
    uint64_t address = job->request.memory.address;
    uint8_t page[PAGE_BYTES];
    for (uint64_t left = job->request.memory.size; left > 0;) {
        size_t size = MIN(left, PAGE_BYTES - address % PAGE_BYTES);
        if (!space_find(address) || lazy_pages_lack(address) || !guest_peek(address, page, size))
            break;
        wire_add(page, size);
        address += size;
        left -= size;
    }
    return NULL;
}

static struct error *serve_threads(struct job *job)
{
    (void)job;
    for (size_t index = 0; index < replay_thread_count(); index++) {
        const struct replay_thread *thread = replay_thread(index);
        struct client_thread copy = {
            .tid = thread->tid, .in_call = thread->in_call, .registers = thread->cpu.registers};
        memcpy(copy.name, thread->name, sizeof(copy.name));
        wire_add(&copy, sizeof(copy));
    }
    return NULL;
}

static struct error *serve_vectors(struct job *job)
{
    const struct replay_thread *thread = replay_thread_with_id(job->request.tid);
    if (!thread)
        return error_new("there is no thread %d at this time", job->request.tid);
    struct vector_image image;
    replay_thread_vectors(thread, &image);
    wire_add(&image, sizeof(image));
    return NULL;
}

static struct error *serve_mappings(struct job *job)
{
    (void)job;
    FOR_EACH_MAPPING(mapping, 0, UINT64_MAX) {
        wire_add(mapping, sizeof(*mapping));
        wire_add(mapping->name, strlen(mapping->name) + 1);
    }
    return NULL;
}

static struct error *serve_auxv(struct job *job)
{
    (void)job;
    size_t size = 0;
    const void *auxv = replay_auxv(&size);
    wire_add(auxv, size);
    return NULL;
}

static struct error *serve_python_frames(struct job *job)
{
    return python_frames_send(job->request.tid);
}

/* Returns in both processes. The controller leaves the original idle until the copy answers. */
static struct error *serve_fork(struct job *job)
{
    bool is_copy;
    TRY(wire_fork(job->descriptor, &is_copy));
    if (!is_copy)
        return NULL;
    worker_forget();
    return replay_after_fork();
}

/* The rest follows the reply, so that the controller need not wait. */
static struct error *serve_renew(struct job *job)
{
    job->renews = renewal_prepare();
    return job->renews ? NULL : error_new("this replay cannot be renewed");
}

static struct error *(*const handlers[])(struct job *job) = {
#define HANDLER(kind, member) [REQUEST_##kind] = serve_##member,
    REQUEST_LIST(HANDLER)
#undef HANDLER
};

static struct client_state current_state(void)
{
    const struct replay_thread *thread = replay_running_thread();
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    return (struct client_state){
        .process = replay_process()->id,
        .position = replay_position(),
        .running_tid = thread ? thread->tid : 0,
        .rip = thread ? thread->cpu.registers.rip : 0,
        .rsp = thread ? thread->cpu.registers.rsp : 0,
        .page_faults = usage.ru_minflt,
        .microseconds = clock_now(CLOCK_THREAD_CPUTIME_ID),
        .resident_bytes = (uint64_t)usage.ru_maxrss * 1024,
        .code_generation = space_code_generation(),
        .vector_components = replay_vector_components(),
    };
}

static void serve(struct job *job)
{
    const struct replay_request *request = &job->request;
    ASSERT(request->kind < COUNT_OF(handlers));
    if (!analysis_is_attached())
        replay_observe(&(struct replay_observer){.should_stop = wire_should_stop,
                                                 .after_event = listed_code_follow});

    checks_learn(request->checked);
    struct error *error = wire_update_log(job->log) ?: handlers[request->kind](job);
    /* The rest may be unchecked, or end in a batch that was cut short. And if there is another try,
     * it must repeat all that was sent. */
    if (error && !(error->kind == ERROR_DIVERGED && replay_is_at_last_check()))
        wire_discard();
    bool has_begun = !error || (request->kind != REQUEST_BEGIN && request->kind != REQUEST_RESTORE);
    struct client_state state = has_begun ? current_state() : (struct client_state){0};
    wire_finish(error, job->stop, &state);
}

static void connect_services(void)
{
    checks_use_scout(scout_send);
    pc_table_use_debug_files(wire_ask_debug_frame);
    loaded_modules_use_debug_files(wire_ask_debug_symbols);
    listed_code_on_stale(wire_start_again);
}

static struct error *prepare(bool is_fork_server, struct log **log)
{
    closefrom(SERVER_FIRST_UNUSED);
    int shared = -1;
    if (is_fork_server)
        *log = fork_server_run(&shared);
    TRY(keeper_start());
    TRY(replay_prepare());
    connect_services();
    if (!*log)
        TRY(log_open_descriptor(SERVER_LOG, "the recording", log));
    log_use_waiter(*log, wire_await_log);
    worker_start();
    return getenv(UNCONFINED_VARIABLE) ? NULL : confinement_enter(shared);
}

void server_run(bool is_fork_server)
{
    struct log *log = NULL;
    struct error *error = prepare(is_fork_server, &log);
    for (;;) {
        struct job job = {.log = log};
        wire_receive(&job.request, &job.descriptor);
        if (error) {
            wire_finish(error, job.stop, &(struct client_state){0});
            _exit(0);
        }
        serve(&job);
        if (job.renews) {
            renewal_complete();
            connect_services();
        }
    }
}
