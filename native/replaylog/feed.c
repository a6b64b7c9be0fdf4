#include "replaylog/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "replaylog/feed_requests.h"
#include "support/clock.h"
#include "support/descriptor_limit.h"
#include "support/memory.h"

bool feed_send(int socket, struct feed_request request, const char *text, size_t size, int fd)
{
    struct iovec head = {&request, sizeof(request)}, tail = {(char *)text, size};
    if (channel_send(socket, head, tail, fd, 0))
        return true;
    if (errno != ETOOMANYREFS)
        return false;
    /* All the descriptors that the user has in flight count against the sender's limit. */
    LIFT_DESCRIPTOR_LIMIT();
    return channel_send(socket, head, tail, fd, 0);
}

void feed_signal(int32_t tid)
{
    siginfo_t info = {.si_signo = FEED_NOTICE_SIGNAL, .si_code = SI_SIGIO};
    if (tid)
        syscall(SYS_rt_tgsigqueueinfo, getpid(), tid, info.si_signo, &info);
    else
        syscall(SYS_rt_sigqueueinfo, getpid(), info.si_signo, &info);
}

bool feed_is_dismissed(const struct feed *feed)
{
    if (!feed->ring || feed->ring->is_dismissed)
        return true;
    char byte;
    struct msghdr message = {.msg_iov = &(struct iovec){&byte, 1}, .msg_iovlen = 1};
    ssize_t size = recvmsg(feed->socket, &message, MSG_PEEK | MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN);
}

static void start_signals(const struct feed *feed)
{
    fcntl(feed->socket, F_SETFL, O_ASYNC);
    if (feed_is_dismissed(feed))
        feed_signal(0);
}

void feed_watch(struct feed *feed)
{
    feed->is_watched = true;
    fcntl(feed->socket, F_SETSIG, FEED_NOTICE_SIGNAL);
    fcntl(feed->socket, F_SETOWN, getpid());
    start_signals(feed);
}

void feed_unwatch(struct feed *feed)
{
    if (TAKE(feed->is_watched, false))
        fcntl(feed->socket, F_SETFL, 0);
}

static void stop_recording(struct feed *feed)
{
    if (feed->is_watched)
        feed_signal(0);
    if (feed->ring)
        munmap(feed->ring, sizeof(*feed->ring) + feed->capacity);
    feed->ring = NULL;
}

/* A request and its reply, which `room` begins with. `*fd` goes out with the one and is replaced by
 * what the other brings. */
static bool get_reply(struct feed *feed, struct feed_request request, const char *text, size_t size,
                      int *fd, struct iovec room)
{
    const struct feed_reply *reply = room.iov_base;
    feed->serial = feed->serial % UINT32_MAX + 1;
    request.serial = feed->serial;
    if (!feed_send(feed->socket, request, text, size, TAKE(*fd, -1)))
        return false;
    /* A vfork child that was killed while it waited has left its reply behind. */
    do {
        if (channel_receive(feed->socket, room, fd, 0) <= 0)
            return false;
    } while (reply->serial != request.serial);
    return true;
}

/* The reply is no notice. */
bool feed_converse(struct feed *feed, struct feed_request request, const char *text, size_t size,
                   int *fd, struct iovec room)
{
    if (feed->is_watched)
        fcntl(feed->socket, F_SETFL, 0);
    bool is_answered = get_reply(feed, request, text, size, fd, room);
    if (feed->is_watched)
        start_signals(feed);
    return is_answered;
}

bool feed_exchange(struct feed *feed, struct feed_request request, const char *text, size_t size,
                   int *fd, struct feed_reply *reply)
{
    return feed_converse(feed, request, text, size, fd, (struct iovec){reply, sizeof(*reply)}) &&
           reply->is_recording;
}

struct feed_reply feed_ask(struct feed *feed, struct feed_request request, int fd)
{
    struct feed_reply reply;
    if (feed->ring && feed_exchange(feed, request, NULL, 0, &fd, &reply))
        return reply;
    feed_abandon(feed, "a message to the supervisor could not be sent");
    return (struct feed_reply){0};
}

void feed_tell(const struct feed *feed, enum feed_request_kind kind, const char *text)
{
    feed_send(feed->socket, (struct feed_request){.kind = kind}, text,
              MIN(strlen(text), FEED_MAX_TEXT), -1);
}

int feed_connect(int socket)
{
    if (socket < 0)
        return -1;
    LIFT_DESCRIPTOR_LIMIT();
    struct feed_request request = {.kind = FEED_CONNECT};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        bool is_sent = feed_send(socket, request, NULL, 0, ends[1]);
        close(ends[1]);
        if (is_sent)
            return ends[0];
        close(ends[0]);
    }
    feed_send(socket, request, NULL, 0, -1);
    return -1;
}

static bool announce(struct feed *feed, const struct log_process *start, int *ring,
                     struct feed_reply *reply)
{
    size_t path_size = strlen(start->executable) + 1;
    size_t size = path_size + start->command_size, sent = 0;
    AUTO_FREE char *text = allocate(size);
    memcpy(text, start->executable, path_size);
    if (start->command_size)
        memcpy(text + path_size, start->command, start->command_size);
    for (; size - sent > FEED_MAX_TEXT; sent += FEED_MAX_TEXT)
        feed_send(feed->socket, (struct feed_request){.kind = FEED_TEXT}, text + sent,
                  FEED_MAX_TEXT, -1);

    struct feed_request request = {
        .kind = FEED_BEGIN,
        .begin = {start->parent_time, start->parent, start->origin, start->pid},
    };
    LIFT_DESCRIPTOR_LIMIT();
    return feed_exchange(feed, request, text + sent, size - sent, ring, reply);
}

void feed_begin(struct feed *feed, int socket, const struct log_process *start)
{
    *feed = (struct feed){.socket = socket};
    AUTO_CLOSE int ring_fd = -1;
    struct feed_reply reply;
    int64_t lead_before = clock_wall_lead();
    if (socket < 0 || !announce(feed, start, &ring_fd, &reply))
        return;
    feed->process = reply.begin.process;
    feed->monotonic_start = reply.begin.monotonic_start;
    if (reply.begin.wall_lead != lead_before)
        feed_follow_clock(feed, reply.begin.wall_lead);
    feed->capacity = reply.begin.capacity;
    feed->has_segments = reply.begin.has_segments;
    feed->chaos_seed = reply.begin.chaos_seed;
    void *ring = mmap(NULL, sizeof(*feed->ring) + feed->capacity, PROT_READ | PROT_WRITE,
                      MAP_SHARED, ring_fd, 0);
    if (ring != MAP_FAILED)
        feed->ring = ring;
    else
        feed_tell(feed, FEED_ABANDON,
                  ring_fd < 0 ? "it has no free descriptor (ulimit -n)"
                              : "it has no address space to spare (ulimit -v)");
}

void feed_follow_clock(struct feed *feed, int64_t earlier_lead)
{
    feed->monotonic_start += earlier_lead - clock_wall_lead();
}

void feed_drop(struct feed *feed)
{
    feed->is_watched = false;
    stop_recording(feed);
    if (feed->socket >= 0)
        close(TAKE(feed->socket, -1));
}

static void publish(struct feed *feed)
{
    atomic_store_explicit(&feed->ring->head, feed->head, memory_order_release);
}

/* Moves the limit on, to where the ring is half full, or else, with a word to the supervisor, to
 * where it is full. With a ring too full for `size` more bytes it waits. */
static void make_room(struct feed *feed, size_t size)
{
    publish(feed);
    uint64_t tail = atomic_load_explicit(&feed->ring->tail, memory_order_acquire);
    uint64_t used = feed->head - tail;
    if (used + size <= feed->capacity / 2) {
        feed->limit = tail + feed->capacity / 2;
    } else if (used + size <= feed->capacity) {
        feed_tell(feed, FEED_DRAIN, "");
        feed->limit = tail + feed->capacity;
    } else {
        feed_ask(feed, (struct feed_request){.kind = FEED_DRAIN}, -1);
    }
}

static size_t room_in_one_run(const struct feed *feed)
{
    return MIN(feed->limit - feed->head, feed->capacity - (feed->head & (feed->capacity - 1)));
}

static uint8_t *next_byte(const struct feed *feed)
{
    return feed->ring->data + (feed->head & (feed->capacity - 1));
}

static void put_bytes(struct feed *feed, const uint8_t *bytes, size_t size)
{
    while (size && feed->ring) {
        size_t count = MIN(size, room_in_one_run(feed));
        if (count == 0) {
            make_room(feed, 1);
            continue;
        }
        memcpy(next_byte(feed), bytes, count);
        feed->head += count;
        bytes += count;
        size -= count;
    }
}

void feed_append(struct feed *feed, const struct record *record)
{
    if (!feed->ring)
        return;
    uint8_t head[RECORD_MAX_HEAD];
    put_bytes(feed, head, record_encode(record, &feed->clock, head));
    put_bytes(feed, record->bytes, record->size);
    if (feed->ring)
        publish(feed);
}

uint8_t *feed_start_record(struct feed *feed, const struct record *record)
{
    if (!feed->ring || room_in_one_run(feed) < RECORD_MAX_HEAD + record->size)
        return NULL;
    size_t size = record_encode(record, &feed->clock, next_byte(feed));
    feed->bytes_start = feed->head + size;
    return next_byte(feed) + size;
}

void feed_end_record(struct feed *feed, const struct record *record)
{
    feed->head = feed->bytes_start + record->size;
    publish(feed);
}

/* The supervisor must never see a part of a ring_page, so this waits for room for the whole. */
void feed_append_page(struct feed *feed, uint64_t address, const void *content)
{
    struct ring_page page = {feed->pages_end, address};
    size_t size = sizeof(page) + RECORD_PAGE_BYTES;
    if (feed->capacity < 4 * size || feed->has_segments) {
        feed_append(feed,
                    &(struct record){RECORD_PAGES,
                                     .pages = {.address = address, .length = RECORD_PAGE_BYTES},
                                     .bytes = content, .size = RECORD_PAGE_BYTES});
        return;
    }
    while (feed->ring && feed->limit - feed->head < size)
        make_room(feed, size);
    if (!feed->ring)
        return;
    put_bytes(feed, (const uint8_t *)&page, sizeof(page));
    put_bytes(feed, content, RECORD_PAGE_BYTES);
    feed->pages_end = feed->head;
    atomic_store_explicit(&feed->ring->pages_end, feed->head, memory_order_release);
    publish(feed);
}

size_t feed_count_known_pages(struct feed *feed, const struct content_hash *hashes, size_t count)
{
    struct feed_reply reply;
    int none = -1;
    if (!feed->ring || feed->has_segments ||
        !feed_exchange(feed, (struct feed_request){.kind = FEED_COUNT_KNOWN_PAGES},
                       (const char *)hashes, count * sizeof(*hashes), &none, &reply))
        return 0;
    return MIN(count, reply.known_pages);
}

void feed_set_blocks(struct feed *feed, uint64_t blocks)
{
    if (feed->ring)
        atomic_store_explicit(&feed->ring->blocks, blocks, memory_order_release);
}

void feed_set_stamping(struct feed *feed, uint64_t bound)
{
    if (feed->ring)
        atomic_store_explicit(&feed->ring->stamping, bound, memory_order_release);
}

void feed_set_threads(struct feed *feed, uint32_t threads)
{
    if (feed->ring)
        feed->ring->threads = threads;
}

void feed_set_stall(struct feed *feed, unsigned traits)
{
    if (!feed->ring)
        return;
    feed->ring->stall = traits;
    feed->ring->stall_blocks = feed->ring->blocks;
}

void feed_set_ending(struct feed *feed, enum process_ending ending, int32_t code)
{
    if (!feed->ring)
        return;
    struct rusage usage;
    if (getrusage(RUSAGE_SELF, &usage) == 0) {
        feed->ring->user_time = usage.ru_utime.tv_sec * 1000000 + usage.ru_utime.tv_usec;
        feed->ring->system_time = usage.ru_stime.tv_sec * 1000000 + usage.ru_stime.tv_usec;
    }
    /* SIGKILL between two stores must not pair an ending with the code of another. */
    feed->ring->ending = ENDING_KILLED;
    feed->ring->ending_code = code;
    feed->ring->ending = ending;
}

void feed_insert_state(struct feed *feed, int socket)
{
    feed_ask(feed, (struct feed_request){.kind = FEED_STATE}, socket);
}

enum feed_wish feed_take_wish(struct feed *feed)
{
    return feed->ring && feed->ring->wish ? atomic_exchange(&feed->ring->wish, FEED_WISH_NONE)
                                          : FEED_WISH_NONE;
}

void feed_begin_segment(struct feed *feed, const struct record *start)
{
    feed_ask(feed, (struct feed_request){.kind = FEED_SEGMENT, .first_block = start->time}, -1);
    feed->clock = (struct record_clock){0};
    feed_append(feed, start);
}

void feed_end_state(struct feed *feed, bool is_whole)
{
    feed_ask(feed, (struct feed_request){.kind = FEED_STATE_END, .is_whole = is_whole}, -1);
}

bool feed_save(struct feed *feed, int fd)
{
    return feed_ask(feed, (struct feed_request){.kind = FEED_SAVE}, fd).is_saved;
}

void feed_warn(struct feed *feed, const char *text)
{
    if (feed->ring || feed->has_left)
        feed_tell(feed, FEED_WARN, text);
}

void feed_abandon(struct feed *feed, const char *reason)
{
    if (feed->ring)
        feed_tell(feed, FEED_ABANDON, reason);
    stop_recording(feed);
}

void feed_leave(struct feed *feed)
{
    feed->has_left = feed->ring;
    feed_set_ending(feed, ENDING_LEFT_RUNNING, 0);
    stop_recording(feed);
}
