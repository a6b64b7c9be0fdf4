/* Allocation that does not return on failure, and resources that are released with their scope. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Says so, and ends the process. */
_Noreturn void out_of_memory(void);

/* Zeroed. */
void *allocate(size_t size) __attribute__((malloc, returns_nonnull));
void *reallocate(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
char *format_text(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

static inline void free_at_scope_end(void *pointer)
{
    free(*(void **)pointer);
}

static inline void close_at_scope_end(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

#define AUTO_FREE __attribute__((cleanup(free_at_scope_end)))
#define AUTO_CLOSE __attribute__((cleanup(close_at_scope_end)))

/* Moves a resource out of an AUTO_FREE or AUTO_CLOSE variable. */
#define TAKE(variable, empty)                    \
    ({                                           \
        __typeof__(variable) taken = (variable); \
        (variable) = (empty);                    \
        taken;                                   \
    })
