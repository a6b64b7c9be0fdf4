/* The supervisor's ends of the processes' feeds, and how it answers what comes over them. */
#pragma once

#include <sys/socket.h>

#include "supervisor/cache_images.h"
#include "supervisor/copies.h"
#include "supervisor/dismissal.h"
#include "supervisor/keeper.h"
#include "supervisor/kept_translations.h"
#include "supervisor/lookups.h"
#include "supervisor/originals.h"
#include "supervisor/transit.h"

struct connection {
    int socket;
    struct ucred peer; /* Who made it, by the numbers of the supervisor's namespaces. */
    struct session_process *process; /* NULL until it begins. */
    struct original *program;        /* Its parent's, until it loads one. May be NULL. */
    uint32_t sandbox;                /* See cache_images.h. */
    uint64_t kept_key;               /* Of its program: see kept_translations.h. */
    ARRAY(char) text;
    bool is_confined; /* It or an ancestor has a seccomp filter, so it leaves no translations. */
};

struct supervisor {
    struct session session;
    struct keeper keeper; /* If the session has a history. */
    struct cache_images images;
    struct kept_translations *kept;
    uint32_t sandboxes;
    struct copies copies;
    struct lookups lookups;
    struct originals originals;
    struct transit transit;
    struct dismissal dismissal;
    bool is_for_debugger; /* The recording ends for all once the first process has left it. */
    int events;
    pid_t front_pid;        /* It makes the socket of a program that it starts. */
    struct map connections; /* By socket. */
    bool owes_survivors, must_stop, must_kill;
};

#define CONNECTION(value) ((struct connection *)(uintptr_t)(value))

/* Adds a socket to those that the supervisor waits for. */
bool connections_watch(const struct supervisor *supervisor, int socket);
/* Takes the socket over. `parent` may be NULL. */
void connections_add(struct supervisor *supervisor, const struct connection *parent, int socket);
/* Answers one request, or frees the connection if it has closed. */
void connection_serve(struct supervisor *supervisor, struct connection *connection);
bool connection_is_recording(struct session *session, const struct connection *connection);
bool socket_has_closed(int socket);
