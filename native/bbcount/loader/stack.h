/* Lays out what a program finds on its stack when it starts, as the kernel does. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "bbcount/loader/image.h"

struct stack_request {
    uint64_t top;
    const char *filename;
    char *const *arguments;
    char *const *environment;
    const struct image *program;
    uint64_t program_bias, loader_bias, vdso;
};

/* All but `bytes` are guest addresses. */
struct initial_stack {
    uint8_t *bytes; /* What belongs between `pointer` and the top. The caller frees it. */
    uint64_t pointer;
    uint64_t auxv, auxv_end;
    uint64_t arguments, environment, environment_end; /* The strings. */
};

struct initial_stack stack_build(const struct stack_request *request);
