/* Carries packets to and from GDB, over a Unix socket that accepts one connection and is then
 * removed. Only those who can enter its directory can reach it. */
#pragma once

#include "remote/packet.h"
#include "support/error.h"

struct connection {
    int directory, listener, socket;
    int closing;   /* An eventfd, which ends every wait once it is written. */
    char path[64]; /* For `target remote` in this process. */
    bool acknowledges;
    _Atomic bool interrupt_pending; /* Until whoever acts on it clears it. */
    uint8_t input[4096];
    size_t input_used, input_size;
    struct packet_reader reader;
};

/* Release it after a failure too. */
struct error *connection_listen(struct connection *connection, const char *directory);
void connection_release(struct connection *connection);

/* Waits for the next packet, and first for GDB to connect. NULL once the connection has ended. */
const char *connection_receive(struct connection *connection);
void connection_send(struct connection *connection, const void *data, size_t size);
/* Whether a Ctrl-C is pending, or the connection has ended. Does not wait. */
bool connection_interrupted(struct connection *connection);

/* Ends the connection. This alone may be called from another thread. */
void connection_end(struct connection *connection);
