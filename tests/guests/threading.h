/* Short forms for guest tests that use threads. */
#pragma once

#include <linux/futex.h>
#include <pthread.h>

#include "check.h"

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK_EQUAL(pthread_create(&thread, NULL, function, argument), 0);
    return thread;
}

static inline void *join_thread(pthread_t thread)
{
    void *result;
    CHECK_EQUAL(pthread_join(thread, &result), 0);
    return result;
}

/* Runs the function in `count` threads at once, each given its number, and waits for them. */
static inline void run_threads(long count, void *(*function)(void *))
{
    pthread_t threads[count];
    for (long number = 0; number < count; number++)
        threads[number] = start_thread(function, (void *)number);
    for (long number = 0; number < count; number++)
        join_thread(threads[number]);
}

static inline void *wait_forever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static inline void *spin_forever(void *unused)
{
    for (;;)
        __asm__ volatile("");
    return unused;
}

static inline long futex(volatile int *word, int operation, int value)
{
    return syscall(SYS_futex, word, operation, value, NULL, NULL, 0);
}
