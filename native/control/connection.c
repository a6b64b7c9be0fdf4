#include "control/connection.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "control/family.h"
#include "replaylog/channel.h"
#include "replaylog/growth.h"
#include "support/array.h"
#include "support/clock.h"
#include "support/memory.h"
#include "support/printable.h"

#define MONITOR_MILLISECONDS 100
/* How many of those a replay has to stop in, once it is asked to. */
#define MONITOR_TICKS_TO_STOP 6
#define MAX_QUESTION_BYTES (256UL << 20)

struct packet {
    struct reply reply;
    char payload[REPLY_MAX_PAYLOAD + 1];
    size_t size;
};

/* An answer that is on its way. */
struct answer {
    struct connection *connection;
    struct exchange *exchange;
    uint64_t received;
    uint64_t monitor_due;
    unsigned ticks_since_interrupt; /* 0 until the replay is asked to stop. */
    ARRAY(char) question;           /* The replay's, so far. */
    char *response;                 /* To that question. */
    size_t response_size, response_sent;
    int scout_socket; /* Or -1. */
};

struct error *malformed_reply(void)
{
    return error_new("the replay sent a malformed reply; the recording may be damaged or forged");
}

static struct error *lose(struct connection *connection, struct error *reason)
{
    connection->fate = format_text("%s", reason->message);
    shutdown(connection->socket, SHUT_RDWR);
    return reason;
}

static struct error *death(struct connection *connection)
{
    AUTO_FREE char *cause = family_cause_of_death(connection->family);
    AUTO_FREE char *line = printable_copy(cause);
    return error_new("the replay's process died: %s", line);
}

static struct verdict *verdict_new(void)
{
    struct verdict *verdict = allocate(sizeof(*verdict));
    *verdict = (struct verdict){.users = 1, .checked.time = 1};
    return verdict;
}

static void verdict_release(struct verdict *verdict)
{
    if (!verdict || --verdict->users > 0)
        return;
    free(verdict->divergence);
    free(verdict);
}

void connection_forget_process(struct connection *connection)
{
    connection->state = (struct client_state){0};
    connection->answerer = (struct client_answerer){0};
    verdict_release(TAKE(connection->verdict, verdict_new()));
}

void connection_share_verdict(struct connection *connection, const struct connection *other)
{
    other->verdict->users++;
    verdict_release(TAKE(connection->verdict, other->verdict));
}

/* A replay that has not read its earlier requests is as good as dead, so this never waits. */
static struct error *send_request(struct connection *connection, const struct exchange *exchange,
                                  int descriptor)
{
    struct replay_request request = exchange->request;
    request.checked = connection->verdict->checked;
    request.log_size = log_contents(connection->log)->file_size;
    request.log_is_growing = log_contents(connection->log)->is_growing;
    if (!channel_send(connection->socket, (struct iovec){&request, sizeof(request)},
                      (struct iovec){(void *)exchange->payload, exchange->payload_size}, descriptor,
                      MSG_DONTWAIT))
        return death(connection);
    return NULL;
}

static struct error *consult_monitor(struct answer *answer)
{
    const struct client_monitor *monitor = answer->exchange->monitor;
    answer->monitor_due = clock_now(CLOCK_MONOTONIC) + MONITOR_MILLISECONDS * MILLISECOND;
    if (answer->ticks_since_interrupt > 0) {
        if (answer->ticks_since_interrupt++ < MONITOR_TICKS_TO_STOP)
            return NULL;
        return error_of_kind(ERROR_INTERRUPTED, "the replay was ended because it did not stop");
    }
    if (!monitor || !monitor->should_stop ||
        !monitor->should_stop(monitor->context, answer->connection->state.position.time))
        return NULL;
    answer->ticks_since_interrupt = 1;
    return send_request(answer->connection, &(struct exchange){.request.kind = REQUEST_INTERRUPT},
                        -1);
}

/* As poll. */
static int wait_briefly(const struct client_monitor *monitor, struct pollfd *socket)
{
    bool wants_word = monitor && monitor->on_waiting;
    if (wants_word)
        monitor->on_waiting(monitor->context, true);
    int ready = poll(socket, 1, MONITOR_MILLISECONDS);
    int reason = errno;
    if (wants_word)
        monitor->on_waiting(monitor->context, false);
    errno = reason;
    return ready;
}

static struct error *receive_packet(struct answer *answer, struct packet *packet)
{
    struct pollfd socket = {.fd = answer->connection->socket, .events = POLLIN};
    int ready;
    do {
        ready = wait_briefly(answer->exchange->monitor, &socket);
        if (ready < 0 && errno != EINTR)
            return error_from_errno("cannot wait for the replay");
        bool signalled = ready < 0 && answer->ticks_since_interrupt == 0;
        if (signalled || clock_now(CLOCK_MONOTONIC) >= answer->monitor_due)
            TRY(consult_monitor(answer));
    } while (ready <= 0);

    size_t capacity = sizeof(packet->reply) + REPLY_MAX_PAYLOAD;
    ssize_t size = recv(socket.fd, packet, capacity, MSG_TRUNC | MSG_DONTWAIT);
    if (size <= 0)
        return death(answer->connection);
    if ((size_t)size < sizeof(packet->reply) || (size_t)size > capacity)
        return malformed_reply();
    packet->size = size - sizeof(packet->reply);
    packet->payload[packet->size] = '\0';
    return NULL;
}

static struct error *deliver(struct answer *answer, const struct packet *packet)
{
    struct exchange *exchange = answer->exchange;
    answer->connection->state.position = packet->reply.state.position;
    answer->received += packet->size;
    if (answer->received <= exchange->delivered)
        return NULL;
    size_t fresh = answer->received - TAKE(exchange->delivered, answer->received);
    const char *bytes = packet->payload + packet->size - fresh;
    if (exchange->sink)
        return exchange->sink(exchange->context, bytes, fresh);
    if (answer->received > exchange->buffer.iov_len)
        return malformed_reply();
    memcpy((char *)exchange->buffer.iov_base + answer->received - fresh, bytes, fresh);
    return NULL;
}

static struct error *read_debug_file(struct answer *answer, enum reply_kind kind)
{
    struct decoded_row row;
    TRY(row_decode(answer->question.items, TAKE(answer->question.count, 0), &row));
    const struct module_file *file = ROW_AS(module_file, &row);
    if (!file)
        return malformed_reply();
    const struct client_monitor *monitor = answer->exchange->monitor;
    struct module_identity module = {file->blob, file->path, file->is_program};
    size_t size = 0;
    if (monitor && monitor->read_debug_file)
        answer->response = monitor->read_debug_file(monitor->context, &module,
                                                    kind == REPLY_SYMBOLS_QUESTION, &size);
    answer->response = answer->response ?: allocate(1);
    answer->response_size = size;
    return NULL;
}

static struct error *ask_answerer(struct answer *answer)
{
    const struct client_answerer *answerer = &answer->connection->answerer;
    if (!answerer->answer)
        return malformed_reply();
    return answerer->answer(answerer->context, answer->connection->state.process,
                            answer->question.items, TAKE(answer->question.count, 0),
                            &answer->response, &answer->response_size);
}

static struct error *respond(struct answer *answer, const struct packet *packet)
{
    struct connection *connection = answer->connection;
    if (answer->question.count > MAX_QUESTION_BYTES)
        return malformed_reply();
    struct exchange part = {.request.kind = REQUEST_ANSWER};
    ARRAY_APPEND(&answer->question, packet->payload, packet->size);
    if (packet->reply.outcome)
        return send_request(connection, &part, -1);
    if (answer->response_sent == answer->response_size) {
        free(TAKE(answer->response, NULL));
        answer->response_sent = 0;
        TRY(packet->reply.kind == REPLY_QUESTION ? ask_answerer(answer)
                                                 : read_debug_file(answer, packet->reply.kind));
    }
    part.payload = answer->response + answer->response_sent;
    part.payload_size = MIN(answer->response_size - answer->response_sent, REQUEST_MAX_PAYLOAD);
    answer->response_sent += part.payload_size;
    part.request.is_last_part = answer->response_sent == answer->response_size;
    return send_request(connection, &part, -1);
}

static struct error *open_sockets(int *ours, int *theirs)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return error_from_errno("cannot start a replay");
    *ours = pair[0];
    *theirs = pair[1];
    return NULL;
}

/* To a copy of the replay, which has been given the socket's other end. */
static struct connection connection_to_copy(const struct connection *connection, int socket)
{
    struct connection copy = {family_share(connection->family), connection->log, socket,
                              .state = connection->state, .answerer = connection->answerer};
    connection_share_verdict(&copy, connection);
    return copy;
}

static struct error *await_answer(struct connection *connection, struct exchange *exchange);

static struct error *give_scout_socket(struct answer *answer)
{
    AUTO_CLOSE int theirs = -1;
    if (answer->scout_socket >= 0)
        close(TAKE(answer->scout_socket, -1));
    TRY(open_sockets(&answer->scout_socket, &theirs));
    return send_request(answer->connection, &(struct exchange){.request.kind = REQUEST_ANSWER},
                        theirs);
}

/* What it finds goes into the verdict, and so to the replay that sent it. */
static struct error *follow_scout(struct answer *answer)
{
    if (answer->scout_socket < 0)
        return malformed_reply();
    struct connection scout =
        connection_to_copy(answer->connection, TAKE(answer->scout_socket, -1));
    scout.is_scout = true;
    struct error *error =
        await_answer(&scout, &(struct exchange){.monitor = answer->exchange->monitor});
    connection_close(&scout);
    if (error && error->kind != ERROR_DIVERGED)
        return error;
    error_free(error);
    return send_request(answer->connection, &(struct exchange){.request.kind = REQUEST_ANSWER}, -1);
}

static struct error *await_log(const struct answer *answer, const struct packet *packet)
{
    const struct client_monitor *monitor = answer->exchange->monitor;
    const struct log *log = answer->connection->log;
    struct log_wish wish;
    memcpy(&wish, packet->payload, sizeof(wish));
    if (packet->size != sizeof(wish) || wish.process > log_contents(log)->process_count)
        return malformed_reply();
    while (log_may_grow(log, wish.process) && log_growth(log, wish.process) <= wish.growth) {
        if (!monitor || !monitor->await_log || !monitor->await_log(monitor->context))
            return error_interrupted();
    }
    return send_request(answer->connection, &(struct exchange){.request.kind = REQUEST_ANSWER}, -1);
}

static struct error *take_reply(struct answer *answer, const struct packet *packet)
{
    switch (packet->reply.kind) {
    case REPLY_DATA:
        return deliver(answer, packet);
    case REPLY_SCOUT_WANTED:
        return answer->connection->is_scout ? malformed_reply() : give_scout_socket(answer);
    case REPLY_LOG_WANTED:
        return await_log(answer, packet);
    case REPLY_SCOUT_STARTED:
        return follow_scout(answer);
    default:
        return respond(answer, packet);
    }
}

static bool is_last_reply(const struct reply *reply, const struct log_contents *contents)
{
    if (reply->state.process > contents->process_count)
        return false;
    if (reply->kind == REPLY_DONE)
        return reply->state.process > 0 && reply->outcome <= STOP_EVENT;
    return reply->kind == REPLY_FAILED && reply->outcome <= ERROR_ADDRESS_TAKEN;
}

/* Leaves the last reply in the packet. */
static struct error *receive_answer(struct answer *answer, struct packet *packet)
{
    TRY(receive_packet(answer, packet));
    while (packet->reply.kind < REPLY_DONE) {
        TRY(take_reply(answer, packet));
        TRY(receive_packet(answer, packet));
    }
    return is_last_reply(&packet->reply, log_contents(answer->connection->log)) ? NULL
                                                                                : malformed_reply();
}

static void take_state(struct connection *connection, const struct reply *reply)
{
    if (reply->state.process != connection->state.process)
        verdict_release(TAKE(connection->verdict, verdict_new()));
    connection->state = reply->state;
    struct checked *checked = &connection->verdict->checked;
    checked->time = MAX(checked->time, reply->checked_time);
}

/* A replay that stops at its last check does not know why, so a divergence keeps its first words.
 */
static struct error *failure_of(struct verdict *verdict, const struct packet *packet)
{
    AUTO_FREE char *line = printable_copy(packet->payload);
    if (packet->reply.outcome != ERROR_DIVERGED)
        return error_of_kind(packet->reply.outcome, "%s", line);
    if (!TAKE(verdict->checked.is_last, true))
        verdict->divergence = TAKE(line, NULL);
    return error_of_kind(ERROR_DIVERGED, "%s", verdict->divergence);
}

static struct error *await_answer(struct connection *connection, struct exchange *exchange)
{
    AUTO_FREE struct packet *packet = reallocate(NULL, 1, sizeof(*packet));
    uint64_t due = clock_now(CLOCK_MONOTONIC) + MONITOR_MILLISECONDS * MILLISECOND;
    struct answer answer = {connection, exchange, .monitor_due = due, .scout_socket = -1};
    struct error *error = receive_answer(&answer, packet);
    ARRAY_FREE(&answer.question);
    free(answer.response);
    if (answer.scout_socket >= 0)
        close(answer.scout_socket);
    if (error)
        return lose(connection, error);
    if (packet->reply.state.process > 0)
        take_state(connection, &packet->reply);
    exchange->has_overrun = !packet->reply.is_at_last_check;
    if (packet->reply.kind == REPLY_FAILED)
        return failure_of(connection->verdict, packet);
    exchange->stop = packet->reply.outcome;
    return NULL;
}

struct error *connection_exchange_passing(struct connection *connection, struct exchange *exchange,
                                          int descriptor)
{
    if (connection->fate)
        return error_new("%s", connection->fate);
    struct error *error = send_request(connection, exchange, descriptor);
    return error ? lose(connection, error) : await_answer(connection, exchange);
}

struct error *connection_exchange(struct connection *connection, struct exchange *exchange)
{
    struct exchange last = *exchange;
    for (; last.payload_size > REQUEST_MAX_PAYLOAD; last.payload_size -= REQUEST_MAX_PAYLOAD) {
        struct exchange part = {.request.kind = REQUEST_PART,
                                .payload = last.payload,
                                .payload_size = REQUEST_MAX_PAYLOAD};
        TRY(connection_exchange_passing(connection, &part, -1));
        last.payload = (const char *)last.payload + REQUEST_MAX_PAYLOAD;
    }
    struct error *error = connection_exchange_passing(connection, &last, -1);
    last.payload = exchange->payload;
    last.payload_size = exchange->payload_size;
    *exchange = last;
    return error;
}

struct error *connection_open(struct launcher *launcher, struct connection *out)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    TRY(open_sockets(&ours, &theirs));
    struct family *family;
    TRY(family_start(launcher, theirs, &family));
    *out = (struct connection){family, launcher_log(launcher), TAKE(ours, -1),
                               .verdict = verdict_new()};
    return NULL;
}

struct error *connection_fork(struct connection *connection, struct connection *out)
{
    AUTO_CLOSE int ours = -1;
    AUTO_CLOSE int theirs = -1;
    TRY(open_sockets(&ours, &theirs));
    struct exchange exchange = {.request.kind = REQUEST_FORK};
    TRY(connection_exchange_passing(connection, &exchange, theirs));
    close(TAKE(theirs, -1));

    struct connection copy = connection_to_copy(connection, TAKE(ours, -1));
    struct error *error = await_answer(&copy, &exchange);
    if (error)
        connection_close(&copy);
    else
        *out = copy;
    return error;
}

void connection_close(struct connection *connection)
{
    shutdown(connection->socket, SHUT_RDWR);
    close(connection->socket);
    family_release(connection->family);
    verdict_release(connection->verdict);
    free(connection->fate);
}
