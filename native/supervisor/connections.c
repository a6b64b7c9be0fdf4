#include "supervisor/connections.h"

#include <errno.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "support/clock.h"

#define MAX_TEXT_SIZE (7UL << 20)

struct message {
    struct feed_request request;
    char text[FEED_MAX_TEXT + 1]; /* With room for a null byte. */
};

bool connections_watch(const struct supervisor *supervisor, int socket)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
    return epoll_ctl(supervisor->events, EPOLL_CTL_ADD, socket, &event) == 0;
}

void connections_add(struct supervisor *supervisor, const struct connection *parent, int socket)
{
    if (socket < 0 || !connections_watch(supervisor, socket)) {
        session_report_gap(&supervisor->session, parent ? parent->process : NULL,
                           "started a process that is not recorded, for lack of descriptors "
                           "(ulimit -n)");
        close_at_scope_end(&socket);
        return;
    }
    struct connection *connection = allocate(sizeof(*connection));
    connection->socket = socket;
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &connection->peer,
               &(socklen_t){sizeof(struct ucred)});
    if (connection->peer.pid == supervisor->front_pid)
        connection->peer.pid = 0;
    if (parent && parent->peer.uid != connection->peer.uid)
        session_set_apart(&supervisor->session);
    connection->is_confined = parent && parent->is_confined;
    connection->sandbox = parent ? parent->sandbox : 0;
    connection->kept_key = parent ? parent->kept_key : 0;
    connection->program = parent ? originals_share(parent->program) : NULL;
    map_put(&supervisor->connections, socket, (uintptr_t)connection);
}

static void close_connection(struct supervisor *supervisor, struct connection *connection)
{
    if (connection->process) {
        session_end_process(&supervisor->session, connection->process);
        session_release(&supervisor->session, connection->process);
    }
    map_remove(&supervisor->connections, connection->socket);
    /* A process that has just passed this end of its socket may still hold a copy. */
    epoll_ctl(supervisor->events, EPOLL_CTL_DEL, connection->socket, NULL);
    close(connection->socket);
    originals_release(&supervisor->originals, connection->program);
    ARRAY_FREE(&connection->text);
    free(connection);
}

static void add_text(struct connection *connection, const char *text, size_t size)
{
    if (connection->text.count + size > MAX_TEXT_SIZE)
        return;
    ARRAY_RESERVE(&connection->text, connection->text.count + size + 1);
    memcpy(connection->text.items + connection->text.count, text, size);
    connection->text.count += size;
    connection->text.items[connection->text.count] = '\0';
}

static enum process_origin origin_of(const struct session *session,
                                     const struct feed_request *request)
{
    if (request->begin.origin == PROCESS_MIDWAY && !session->has_begun)
        return PROCESS_MIDWAY;
    return request->begin.origin == PROCESS_FORKED ? PROCESS_FORKED : PROCESS_EXECUTED;
}

/* Returns the ring's memory, or -1. */
static int begin(struct session *session, struct connection *connection,
                 const struct feed_request *request, struct feed_reply *reply)
{
    const char *text = connection->text.items;
    size_t size = connection->text.count;
    if (connection->process || size == 0 || text[size - 1] != '\0')
        return -1;
    struct log_process start = {
        .parent = request->begin.parent,
        .origin = origin_of(session, request),
        .first_block = 1,
        .parent_time = request->begin.parent_time,
        .pid = request->begin.pid,
        .outer_pid = connection->peer.pid ?: request->begin.pid,
        .executable = text,
        .command = text + strlen(text) + 1,
        .command_size = size - strlen(text) - 1,
    };
    int ring_fd = -1;
    connection->process = session_begin_process(session, &start, connection->peer.uid, &ring_fd);
    ARRAY_FREE(&connection->text);
    reply->begin.monotonic_start = session->monotonic_start;
    reply->begin.wall_lead = clock_wall_lead();
    reply->begin.chaos_seed = session->chaos_seed;
    reply->begin.process = connection->process->logged.id;
    reply->begin.has_segments = session->history != NULL;
    reply->begin.capacity = connection->process->ring.capacity;
    return ring_fd;
}

static uint32_t count_known_pages(struct session *session, struct session_process *process,
                                  const char *hashes, size_t size)
{
    session_drain(session, process);
    uint32_t count = 0;
    for (struct content_hash hash; count < size / sizeof(hash); count++) {
        memcpy(&hash, hashes + count * sizeof(hash), sizeof(hash));
        if (!log_writer_has_page(session->writer, hash))
            break;
    }
    return count;
}

static void serve_recorded(struct session *session, struct session_process *process,
                           const struct feed_request *request, const char *text, int fd,
                           struct feed_reply *reply)
{
    if (request->kind == FEED_DRAIN) {
        session_drain(session, process);
    } else if (request->kind == FEED_WARN) {
        notes_warn(&session->notes, process->logged.id, "%s", text);
    } else if (request->kind == FEED_ABANDON) {
        session_cut_process(session, process, text);
    } else if (fd < 0) {
        session_cut_process(session, process, "the recorder ran out of descriptors (ulimit -n)");
    } else if (request->kind == FEED_STATE) {
        session_begin_state(session, process, fd);
    } else if (request->kind == FEED_PERF_MAP) {
        files_keep_perf_map(&session->files, process->logged.id, fd);
    } else if (request->kind == FEED_STORE) {
        struct feed_blob blob = files_store(&session->files, process->logged.id, fd,
                                            request->store.offset, request->store.length);
        reply->store.blob = blob.id;
        reply->store.offset = blob.offset;
        reply->store.is_elf = blob.is_elf;
        reply->store.is_lazy = blob.is_lazy;
        reply->store.has_writer = blob.has_writer;
    } else if (request->kind == FEED_DISTRUST) {
        files_distrust(&session->files, fd);
    }
}

static bool is_about_cache_images(const struct feed_request *request)
{
    return request->kind == FEED_TAKE_CACHE_IMAGE || request->kind == FEED_OFFER_CACHE_IMAGE ||
           request->kind == FEED_GIVE_CACHE_IMAGE || request->kind == FEED_GIVE_MANIFEST;
}

static bool has_company(const struct supervisor *supervisor, const struct connection *connection)
{
    MAP_FOR_EACH(entry, &supervisor->connections) {
        const struct connection *other = CONNECTION(entry->value);
        if (other != connection && other->sandbox == connection->sandbox)
            return true;
    }
    return false;
}

/* What is kept on disk is only for processes that could reach it by themselves. */
static bool is_like_supervisor(const struct connection *connection)
{
    return !connection->sandbox && !connection->is_confined && connection->peer.uid == geteuid();
}

/* May take `*fd` over. Returns a new descriptor for the reply, or -1. */
static int serve_cache_images(struct supervisor *supervisor, const struct connection *connection,
                              const struct feed_request *request, int *fd, struct feed_reply *reply)
{
    struct cache_key key = {request->image.program, connection->peer.uid, connection->sandbox};
    uint32_t fragments = request->image.fragments;
    uint64_t kept_key = is_like_supervisor(connection) ? connection->kept_key : 0;
    if (request->kind == FEED_GIVE_MANIFEST) {
        kept_translations_leave(supervisor->kept, kept_key, fragments, *fd);
        return -1;
    }
    if (request->kind == FEED_OFFER_CACHE_IMAGE)
        reply->offer.manifest_worth = kept_translations_worth(supervisor->kept, kept_key);
    if (connection->is_confined && request->kind != FEED_TAKE_CACHE_IMAGE)
        return -1;
    if (request->kind == FEED_GIVE_CACHE_IMAGE) {
        cache_images_add(&supervisor->images,
                         (struct cache_image){key, fragments, .fd = TAKE(*fd, -1)});
        return -1;
    }
    struct cache_image *kept = cache_images_find(&supervisor->images, key);
    if (request->kind == FEED_TAKE_CACHE_IMAGE) {
        key.sandbox = 0;
        kept = kept ?: cache_images_find(&supervisor->images, key);
        return kept ? dup(kept->fd) : kept_translations_open(supervisor->kept, kept_key);
    }
    if (kept)
        kept->missed = MIN((uint64_t)kept->missed + fragments, UINT32_MAX);
    reply->offer.fragments = kept ? kept->fragments : 0;
    reply->offer.missed = kept ? kept->missed : fragments;
    /* The last process of a sandbox has nobody to leave anything to. */
    reply->offer.most_bytes = has_company(supervisor, connection) ? CACHE_IMAGE_MOST_BYTES : 0;
    return -1;
}

bool connection_is_recording(struct session *session, const struct connection *connection)
{
    return connection->process && connection->process->ring.shared && session_can_write(session);
}

/* Returns the copy, or -1. */
static int load_program(struct supervisor *supervisor, struct connection *connection, int file,
                        uint64_t length)
{
    struct original *previous = connection->program;
    connection->program = originals_hold(&supervisor->originals, file);
    originals_release(&supervisor->originals, previous);
    connection->kept_key =
        is_like_supervisor(connection) ? kept_translations_expect(supervisor->kept, file) : 0;
    return copies_open(&supervisor->copies, &supervisor->session.files,
                       connection->process->logged.id, connection->sandbox, file, length);
}

static void set_apart(struct supervisor *supervisor, struct connection *connection)
{
    session_set_apart(&supervisor->session);
    connection->kept_key = 0;
}

bool socket_has_closed(int socket)
{
    return poll(&(struct pollfd){.fd = socket}, 1, 0) > 0;
}

/* Whether a process has ended whose files are yet to be closed. */
static bool has_ended_connection(const struct supervisor *supervisor)
{
    MAP_FOR_EACH(entry, &supervisor->connections) {
        if (socket_has_closed(CONNECTION(entry->value)->socket))
            return true;
    }
    return false;
}

void connection_serve(struct supervisor *supervisor, struct connection *connection)
{
    struct session *session = &supervisor->session;
    struct message message;
    const struct feed_request *request = &message.request;
    struct iovec buffer = {&message, sizeof(*request) + FEED_MAX_TEXT};
    AUTO_CLOSE int fd = -1;
    ssize_t size = channel_receive(connection->socket, buffer, &fd, MSG_DONTWAIT);
    bool is_broken = size < 0 && errno != EAGAIN; /* A reset overtakes queued messages. */
    if (is_broken || (size >= (ssize_t)sizeof(*request) && request->kind == FEED_ISOLATE))
        session_set_apart(session);
    if (size == 0 || is_broken)
        close_connection(supervisor, connection);
    if (size < (ssize_t)sizeof(*request))
        return;
    message.text[size - sizeof(*request)] = '\0';

    struct feed_reply reply = {.serial = request->serial};
    bool is_answered_later = false;
    AUTO_CLOSE int reply_fd = -1;
    AUTO_FREE char *reply_text = NULL;
    if (request->kind == FEED_TEXT || request->kind == FEED_BEGIN)
        add_text(connection, message.text, size - sizeof(*request));
    if (request->kind == FEED_CONNECT)
        connections_add(supervisor, connection, TAKE(fd, -1));
    else if (request->kind == FEED_BEGIN)
        reply_fd = begin(session, connection, request, &reply);
    else if (request->kind == FEED_CONFINE)
        connection->is_confined = true;
    else if (request->kind == FEED_ISOLATE)
        connection->sandbox = ++supervisor->sandboxes;
    else if (request->kind == FEED_SET_APART)
        set_apart(supervisor, connection);
    else if (is_about_cache_images(request))
        reply_fd = serve_cache_images(supervisor, connection, request, &fd, &reply);
    else if (lookups_can_serve(request))
        reply_fd = lookups_serve(&supervisor->lookups, request, fd, &reply_text);
    else if (request->kind == FEED_SETTLE)
        reply.is_unsettled = has_ended_connection(supervisor);
    else if (request->kind == FEED_COPY && connection_is_recording(session, connection))
        reply_fd = load_program(supervisor, connection, fd, request->store.length);
    else if (request->kind == FEED_PROGRAM)
        reply_fd = connection->program ? dup(connection->program->fd) : -1;
    else if (request->kind == FEED_SEND_STREAM)
        transit_add(&supervisor->transit, &request->passed);
    else if (request->kind == FEED_RECEIVE_STREAM)
        reply.stream = transit_take(&supervisor->transit, &request->passed);
    else if (request->kind == FEED_COUNT_KNOWN_PAGES &&
             connection_is_recording(session, connection))
        reply.known_pages =
            count_known_pages(session, connection->process, message.text, size - sizeof(*request));
    else if (request->kind == FEED_SAVE)
        is_answered_later = session->history && connection_is_recording(session, connection) &&
                            keeper_may_save_for(&supervisor->keeper, connection->process) &&
                            keeper_save_for(&supervisor->keeper, connection->socket, request, fd);
    else if (session->history && keeper_serves(request) &&
             connection_is_recording(session, connection))
        keeper_take_request(&supervisor->keeper, connection->process, request, fd);
    else if (request->kind != FEED_TEXT && connection_is_recording(session, connection))
        serve_recorded(session, connection->process, request, message.text, fd, &reply);
    if (connection->process)
        connection->process->is_sandboxed = connection->is_confined || connection->sandbox;

    if (fd >= 0)
        close(TAKE(fd, -1));
    if (request->kind == FEED_BEGIN && supervisor->dismissal.begun_at)
        dismissal_give_notice(connection->process, connection->socket);
    reply.is_recording = connection_is_recording(session, connection);
    struct iovec text = {reply_text, reply_text ? strlen(reply_text) + 1 : 0};
    if (request->serial && !is_answered_later &&
        !channel_send(connection->socket, (struct iovec){&reply, sizeof(reply)}, text, reply_fd,
                      MSG_DONTWAIT))
        shutdown(connection->socket, SHUT_WR); /* Or the process would wait for ever. */
}
