/* The process that writes the recording. It serves the feeds of all recorded processes until the
 * last has closed its socket, and outlives the front process if that is killed. */
#pragma once

#include "supervisor/attach/parking.h"
#include "supervisor/session.h"

struct first_process {
    pid_t front_pid;
    /* For a program that the front starts: the other end of its socket, and a warning or NULL. */
    int feed;
    const char *warning;
    pid_t pid;         /* Or a running process. */
    unsigned options;  /* The recording_option bits. */
    uint64_t duration; /* 0 for no limit. */
    const struct parking *parking;
    uint64_t chaos_seed;
    bool uses_cache; /* See cache_folder.h. */
};

/* `engine` is the engine's path. */
enum session_result supervise(const struct output *output, const struct first_process *first,
                              int front, const char *engine);
