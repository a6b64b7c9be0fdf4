/* What a feed asks of the supervisor about files and translations. */
#include "replaylog/feed_requests.h"

#include <limits.h>

#include "support/descriptor_path.h"
#include "support/memory.h"

struct feed_blob feed_store_file(struct feed *feed, int fd, uint64_t offset, uint64_t length)
{
    struct feed_reply reply =
        feed_ask(feed, (struct feed_request){.kind = FEED_STORE, .store = {offset, length}}, fd);
    return (struct feed_blob){reply.store.blob, reply.store.offset, reply.store.is_elf,
                              reply.store.is_lazy, reply.store.has_writer};
}

/* Sends `fd`, and returns the descriptor that the reply brings, or -1. */
static int ask_for_file(struct feed *feed, struct feed_request request, int fd)
{
    struct feed_reply reply;
    if (!feed->ring && !feed->has_left)
        return -1;
    feed_exchange(feed, request, NULL, 0, &fd, &reply);
    return fd;
}

int feed_copy_program(struct feed *feed, int fd, uint64_t length)
{
    return ask_for_file(feed, (struct feed_request){.kind = FEED_COPY, .store = {0, length}}, fd);
}

int feed_open_program(struct feed *feed)
{
    return ask_for_file(feed, (struct feed_request){.kind = FEED_PROGRAM}, -1);
}

int feed_open_engine(struct feed *feed, bool in_memory)
{
    struct feed_request request = {.kind = in_memory ? FEED_ENGINE_COPY : FEED_ENGINE};
    struct feed_reply reply;
    int fd = -1;
    feed_exchange(feed, request, NULL, 0, &fd, &reply);
    return fd;
}

int feed_reopen_program(struct feed *feed, int fd)
{
    return ask_for_file(feed, (struct feed_request){.kind = FEED_REOPEN}, fd);
}

char *feed_path_of(struct feed *feed, int fd)
{
    char *path = descriptor_path(fd);
    if (path)
        return path;
    struct {
        struct feed_reply reply;
        char path[PATH_MAX];
    } room = {0};
    bool is_answered = feed_converse(feed, (struct feed_request){.kind = FEED_NAME}, NULL, 0, &fd,
                                     (struct iovec){&room, sizeof(room)});
    return format_text("%s", is_answered ? room.path : "");
}

void feed_settle(struct feed *feed)
{
    while (feed_ask(feed, (struct feed_request){.kind = FEED_SETTLE}, -1).is_unsettled)
        continue;
}

void feed_send_stream(struct feed *feed, const struct passed_descriptor *passed)
{
    feed_ask(feed, (struct feed_request){.kind = FEED_SEND_STREAM, .passed = *passed}, -1);
}

unsigned feed_receive_stream(struct feed *feed, const struct passed_descriptor *passed)
{
    return feed_ask(feed, (struct feed_request){.kind = FEED_RECEIVE_STREAM, .passed = *passed}, -1)
        .stream;
}

void feed_distrust_file(struct feed *feed, int fd)
{
    /* It waits, as the supervisor's copy of the descriptor would keep the guest's flock alive. */
    feed_ask(feed, (struct feed_request){.kind = FEED_DISTRUST}, fd);
}

int feed_take_cache_image(struct feed *feed, uint32_t program)
{
    struct feed_request request = {.kind = FEED_TAKE_CACHE_IMAGE, .image = {.program = program}};
    return ask_for_file(feed, request, -1);
}

struct feed_offer feed_offer_cache_image(struct feed *feed, uint32_t program, uint32_t translated)
{
    struct feed_request request = {.kind = FEED_OFFER_CACHE_IMAGE, .image = {program, translated}};
    struct feed_reply reply;
    int none = -1;
    if (!feed->ring || !feed_exchange(feed, request, NULL, 0, &none, &reply))
        return (struct feed_offer){.manifest_worth = UINT32_MAX};
    return (struct feed_offer){reply.offer.fragments, reply.offer.missed, reply.offer.most_bytes,
                               reply.offer.manifest_worth};
}

void feed_give_cache_image(struct feed *feed, uint32_t program, uint32_t fragments, int fd)
{
    struct feed_request request = {.kind = FEED_GIVE_CACHE_IMAGE, .image = {program, fragments}};
    if (feed->ring)
        feed_send(feed->socket, request, NULL, 0, fd);
}

void feed_give_manifest(struct feed *feed, uint32_t worth, int fd)
{
    struct feed_request request = {.kind = FEED_GIVE_MANIFEST, .image = {.fragments = worth}};
    if (feed->ring)
        feed_send(feed->socket, request, NULL, 0, fd);
}

void feed_confine(struct feed *feed)
{
    feed_tell(feed, FEED_CONFINE, "");
}

void feed_isolate(struct feed *feed)
{
    feed_tell(feed, FEED_ISOLATE, "");
}

void feed_set_apart(struct feed *feed)
{
    feed_ask(feed, (struct feed_request){.kind = FEED_SET_APART}, -1);
}

void feed_show_perf_map(struct feed *feed, int fd)
{
    feed_ask(feed, (struct feed_request){.kind = FEED_PERF_MAP}, fd);
}
