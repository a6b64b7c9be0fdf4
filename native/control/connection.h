/* The controller's end of the socket to one replay. It checks the frame of every reply. A replay
 * that dies, talks nonsense or will not stop is lost: it is cut off, and every later request gives
 * an error that says why. */
#pragma once

#include <sys/uio.h>

#include "control/client.h"
#include "server/protocol.h"

/* How far one process's checks have passed, in any of the replays that share this. */
struct verdict {
    unsigned users;
    struct checked checked;
    char *divergence; /* The message for the check that failed, once that is known. */
};

struct connection {
    struct family *family;
    const struct log *log;
    int socket;
    char *fate; /* Why the replay is lost, or NULL. */
    struct client_state state;
    struct client_answerer answerer;
    struct verdict *verdict; /* For the process in `state`. */
    bool is_scout;
};

/* One request and its answer. All but the request may be left zero. */
struct exchange {
    struct replay_request request;
    const struct client_monitor *monitor;
    batch_sink *sink; /* Takes each payload of REPLY_DATA. An error loses the replay. */
    void *context;
    struct iovec buffer; /* Without a sink they go here, and must fit. */
    /* The bytes that have come. If the exchange is repeated, as many are skipped. */
    uint64_t delivered;
    enum replay_stop stop;
    /* After ERROR_DIVERGED: the replay ran past its last check, so the sink lacks part of what came
     * before that. Another replay with the same verdict would stop there. */
    bool has_overrun;
    const void *payload; /* Of the request. All but its last part goes ahead, in REQUEST_PART. */
    size_t payload_size;
};

/* To a new replay, which has yet to begin. */
struct error *connection_open(struct launcher *launcher, struct connection *out);
struct error *connection_fork(struct connection *connection, struct connection *out);
void connection_close(struct connection *connection);
/* For a replay that has been renewed. */
void connection_forget_process(struct connection *connection);
/* Both must be in the same process. */
void connection_share_verdict(struct connection *connection, const struct connection *other);

struct error *connection_exchange(struct connection *connection, struct exchange *exchange);
/* With a descriptor, which the caller keeps. */
struct error *connection_exchange_passing(struct connection *connection, struct exchange *exchange,
                                          int descriptor);

/* The error for an answer that makes no sense. */
struct error *malformed_reply(void);

/* The one that a client has now: running the guest may replace it. */
struct connection *client_connection(struct client *client);
