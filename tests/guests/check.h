/* What guest tests share: the usual headers, checks that end the program with their place, and
 * short forms of common steps. test_guests.py says how a guest is run. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    STATUS_FAILED = 99,
    STATUS_SKIPPED = 77,
};

#define CHECK(condition)                                                                         \
    do {                                                                                         \
        if (!(condition)) {                                                                      \
            dprintf(2, "%s:%d: failed: %s (errno %d)\n", __FILE__, __LINE__, #condition, errno); \
            _exit(STATUS_FAILED);                                                                \
        }                                                                                        \
    } while (0)

#define CHECK_EQUAL(actual, expected)                                                       \
    do {                                                                                    \
        long actual_ = (long)(actual);                                                      \
        long expected_ = (long)(expected);                                                  \
        if (actual_ != expected_) {                                                         \
            dprintf(2, "%s:%d: %s is %ld (%#lx), not %ld (errno %d)\n", __FILE__, __LINE__, \
                    #actual, actual_, actual_, expected_, errno);                           \
            _exit(STATUS_FAILED);                                                           \
        }                                                                                   \
    } while (0)

/* The call returns -1 and sets errno to `error`. */
#define CHECK_FAILS(call, error)   \
    do {                           \
        CHECK_EQUAL(call, -1);     \
        CHECK_EQUAL(errno, error); \
    } while (0)

/* Skips the test where the CPU or the kernel lacks something. A skip that happens only when
 * recorded is a failure. */
#define REQUIRE(condition)                           \
    do {                                             \
        if (!(condition)) {                          \
            dprintf(2, "requires %s\n", #condition); \
            _exit(STATUS_SKIPPED);                   \
        }                                            \
    } while (0)

/* Prints at once, so that nothing is lost in a crash or doubled by a fork. */
#define SAY(...) dprintf(1, __VA_ARGS__)

static inline void sleep_ms(long milliseconds)
{
    struct timespec left = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&left, &left) != 0)
        CHECK_EQUAL(errno, EINTR);
}

/* SIGALRM comes after `first` microseconds, and then every `interval` unless that is 0. */
static inline void alarm_in_us(long first, long interval)
{
    struct itimerval timer = {{interval / 1000000, interval % 1000000},
                              {first / 1000000, first % 1000000}};
    CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

typedef void signal_handler(int number, siginfo_t *info, void *context);

static inline void handle_signal(int number, signal_handler *handler, int flags)
{
    struct sigaction action;
    memset(&action, 0, sizeof action);
    action.sa_sigaction = handler;
    action.sa_flags = SA_SIGINFO | flags;
    CHECK(sigaction(number, &action, NULL) == 0);
}

/* Fresh private memory. */
static inline char *map_pages(size_t count, int protection)
{
    void *pages = mmap(NULL, count * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return (char *)pages;
}

static inline pid_t checked_fork(void)
{
    pid_t child = fork();
    CHECK(child >= 0);
    return child;
}

/* Waits for a child. Returns its exit status, or minus the signal that ended it. */
static inline int wait_for(pid_t child)
{
    int status;
    CHECK(child > 0);
    CHECK_EQUAL(TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}
