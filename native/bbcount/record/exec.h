/* The guest's execve: the engine executes itself, and hands the program over to the new copy. */
#pragma once

#include <stdint.h>

/* The arguments of execveat, with the guest's addresses. */
struct exec_request {
    int directory;
    uint64_t path, arguments, environment;
    int flags;
};

/* While signals are held. Returns only on failure, with the guest's result. */
int64_t exec_program(const struct exec_request *request);
