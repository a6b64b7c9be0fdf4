#include "control/client.h"

#include "control/route.h"

static void keep(struct attachment *attachment, uint32_t process, uint64_t time,
                 const char *options, size_t size)
{
    attachment->process = process;
    attachment->time = time;
    ARRAY_APPEND(&attachment->options, options, size);
}

static struct client *client_new(struct launcher *launcher)
{
    struct client *client = allocate(sizeof(*client));
    client->launcher = launcher;
    client->log = launcher_log(launcher);
    return client;
}

static struct error *hand_over(struct client *client, struct error *error, struct client **out)
{
    if (error)
        client_close(client);
    else
        *out = client;
    return error;
}

struct error *client_start(struct launcher *launcher, uint32_t process, uint64_t at,
                           const struct client_monitor *monitor, struct client **out)
{
    if (!log_process(launcher_log(launcher), process))
        return error_new("the recording has no process %u", process);
    struct client *client = client_new(launcher);
    return hand_over(client, route_begin(client, process, at, monitor), out);
}

struct error *client_start_beside(const struct client *client, uint64_t at,
                                  const struct client_monitor *monitor, struct client **out)
{
    return client_start(client->launcher, client->connection.state.process, at, monitor, out);
}

uint64_t client_state_before(const struct client *client, uint64_t time)
{
    const struct index_entry *entry =
        log_state_before(client->log, client->connection.state.process, time);
    return entry ? entry->time : 0;
}

struct error *client_fork(struct client *client, struct client **out)
{
    struct client *copy = client_new(client->launcher);
    copy->origin = client->origin;
    for (size_t analysis = 0; analysis < ANALYSIS_COUNT; analysis++) {
        const struct attachment *own = &client->attachments[analysis];
        if (own->process)
            keep(&copy->attachments[analysis], own->process, own->time, own->options.items,
                 own->options.count);
    }
    return hand_over(copy, connection_fork(&client->connection, &copy->connection), out);
}

bool client_renew(struct client *client)
{
    if (!log_contents(client->log)->has_only_peers)
        return false;
    struct error *error =
        connection_exchange(&client->connection, &(struct exchange){.request.kind = REQUEST_RENEW});
    bool is_renewed = !error;
    error_free(error);
    return is_renewed;
}

struct error *client_begin_again(struct client *client, uint32_t process,
                                 const struct client_monitor *monitor)
{
    client->origin = NULL;
    for (size_t analysis = 0; analysis < ANALYSIS_COUNT; analysis++) {
        client->attachments[analysis].process = 0;
        client->attachments[analysis].options.count = 0;
    }
    connection_forget_process(&client->connection);
    struct replay_request request = request_to_enter(client->log, REQUEST_BEGIN, process);
    return connection_exchange(&client->connection,
                               &(struct exchange){.request = request, .monitor = monitor});
}

void client_close(struct client *client)
{
    if (!client)
        return;
    if (client->connection.family)
        connection_close(&client->connection);
    for (size_t analysis = 0; analysis < ANALYSIS_COUNT; analysis++)
        ARRAY_FREE(&client->attachments[analysis].options);
    free(client);
}

/* Running */

const struct client_state *client_state(const struct client *client)
{
    return &client->connection.state;
}

const struct log_process *client_process(const struct client *client)
{
    return log_process(client->log, client->connection.state.process);
}

uint64_t client_checked_time(const struct client *client)
{
    return client->connection.verdict->checked.time;
}

struct connection *client_connection(struct client *client)
{
    return &client->connection;
}

struct error *client_run_to(struct client *client, struct position target,
                            const struct client_monitor *monitor, enum replay_stop *stop)
{
    struct exchange exchange = {{REQUEST_RUN_TO, .target = target}, .monitor = monitor};
    TRY(route_run(client, &exchange));
    *stop = exchange.stop;
    return NULL;
}

struct error *client_enter_child(struct client *client, uint32_t process,
                                 const struct client_monitor *monitor)
{
    struct replay_request request = request_to_enter(client->log, REQUEST_ENTER_CHILD, process);
    return route_run(client, &(struct exchange){.request = request, .monitor = monitor});
}

struct error *client_attach(struct client *client, uint32_t analysis, const void *options,
                            size_t size, struct client_answerer answerer,
                            const struct client_monitor *monitor)
{
    const struct client_state *state = client_state(client);
    client->connection.answerer = answerer;
    if (client->attachments[analysis].process || state->position.pc)
        return error_new("a replay takes each analysis once, at the start of a block");
    keep(&client->attachments[analysis], state->process, state->position.time, options, size);
    return route_attach(&client->connection, client, analysis, monitor);
}

/* After a divergence the results end at the last check: a new replay is told to stop there, and the
 * sink gets what it has not had yet. */
struct error *client_analyse(struct client *client, const struct analysis_range *range,
                             const struct client_monitor *monitor, batch_sink *sink, void *context)
{
    struct exchange exchange = {
        {REQUEST_ANALYSE, .range = *range}, monitor, .sink = sink, .context = context};
    struct client_state before = client->connection.state;
    struct error *error = route_run(client, &exchange);
    if (!error || error->kind != ERROR_DIVERGED || !exchange.has_overrun)
        return error;
    error_free(error);
    TRY(route_connect(client, &before, monitor));
    return route_run(client, &exchange);
}

/* For a debugger */

static bool is_sound(const struct search *search, const struct finding *found,
                     enum replay_stop stop)
{
    if (found->kind == FOUND_NOTHING)
        return stop != STOP_BREAKPOINT;
    return found->kind <= FOUND_SIGNAL && moment_before(search->after, found->moment) &&
           moment_before(found->moment, search->before) &&
           (found->kind != FOUND_WATCH || found->number - 1 < FINDING_ADDRESSES);
}

struct error *client_search(struct client *client, const struct search *search,
                            const void *triggers, size_t size, const struct client_monitor *monitor,
                            struct finding *out, enum replay_stop *stop)
{
    AUTO_FREE char *payload = allocate(sizeof(*search) + size);
    memcpy(payload, search, sizeof(*search));
    if (size)
        memcpy(payload + sizeof(*search), triggers, size);
    struct exchange exchange = {.request.kind = REQUEST_SEARCH,
                                .monitor = monitor,
                                .buffer = {out, sizeof(*out)},
                                .payload = payload,
                                .payload_size = sizeof(*search) + size};
    TRY(route_run(client, &exchange));
    *stop = exchange.stop;
    bool is_whole = exchange.delivered == sizeof(*out);
    return is_whole && is_sound(search, out, *stop) ? NULL : malformed_reply();
}

struct error *client_check_position(struct client *client)
{
    if (time_to_check(client_state(client)->position) <= client_checked_time(client))
        return NULL;
    return route_run(client, &(struct exchange){.request.kind = REQUEST_CHECK});
}

struct error *client_write_memory(struct client *client, uint64_t address, const void *bytes,
                                  size_t size)
{
    ASSERT(size <= REQUEST_MAX_PAYLOAD);
    struct exchange exchange = {.request = {REQUEST_WRITE_MEMORY, .memory = {address, size}},
                                .payload = bytes,
                                .payload_size = size};
    return connection_exchange(&client->connection, &exchange);
}

struct error *client_set_thread(struct client *client, const struct throwaway_registers *values)
{
    struct exchange exchange = {
        .request.kind = REQUEST_SET_THREAD, .payload = values, .payload_size = sizeof(*values)};
    return connection_exchange(&client->connection, &exchange);
}

struct error *client_call(struct client *client, const struct throwaway_call *call,
                          const struct client_monitor *monitor, struct throwaway_result *out,
                          enum replay_stop *stop)
{
    struct exchange exchange = {
        {REQUEST_CALL, .call = *call}, monitor, .buffer = {out, sizeof(*out)}};
    TRY(connection_exchange(&client->connection, &exchange));
    *stop = exchange.stop;
    bool is_whole = exchange.delivered == sizeof(*out);
    return is_whole && out->output_size <= sizeof(out->output) ? NULL : malformed_reply();
}
