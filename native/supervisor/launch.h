/* What `usample record` has been asked to do, and what it has made ready for that. */
#pragma once

#include <signal.h>

#include "supervisor/attach/parking.h"
#include "supervisor/front.h"
#include "supervisor/output.h"
#include "supervisor/program.h"

struct launch {
    const char *engine;
    const char *output_path; /* NULL for the default. */
    unsigned options;
    struct keeping keeping;
    uint64_t duration;
    uint64_t chaos_seed;
    uint64_t runs; /* Of a search for a failure, or 0. */
    struct run_rules rules;
    bool wants_help, is_fresh;
    const char *followed_fd; /* The output, which is open already. */
    char **command;
    pid_t pid; /* In place of a command. */
    struct parking parking;

    struct program program;
    struct output output;
    const char *streams;
    uint64_t signal_mask;
    sighandler_t child_handler; /* Of SIGCHLD. */
};

extern const char launch_help[];

/* Takes the words from `record` on. */
struct error *launch_parse(char **words, struct launch *launch);
