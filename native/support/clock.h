/* Times and durations, in microseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MILLISECOND 1000UL
#define SECOND (1000 * MILLISECOND)

static inline uint64_t microseconds_of(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec / 1000;
}

static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return microseconds_of(now);
}
