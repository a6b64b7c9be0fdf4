/* How the parts of feed.h talk to the supervisor. */
#pragma once

#include "replaylog/channel.h"
#include "replaylog/feed.h"

/* These two wait for no reply. `fd` may be -1. */
bool feed_send(int socket, struct feed_request request, const char *text, size_t size, int fd);
void feed_tell(const struct feed *feed, enum feed_request_kind kind, const char *text);

/* `room` begins with the reply. `*fd` goes out with the request, and is replaced by what the reply
 * brings. */
bool feed_converse(struct feed *feed, struct feed_request request, const char *text, size_t size,
                   int *fd, struct iovec room);
/* The same, but false also if nothing is being recorded any more. */
bool feed_exchange(struct feed *feed, struct feed_request request, const char *text, size_t size,
                   int *fd, struct feed_reply *reply);
/* Gives a zeroed reply then, and ends the process's recording. */
struct feed_reply feed_ask(struct feed *feed, struct feed_request request, int fd);
