/* What the tests of system calls share. */
#pragma once

#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "check.h"

static inline void *stay_idle(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* The thread takes no signals. */
static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
    sigset_t all;
    sigset_t before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}

/* The recorder has the kernel write to the guest's memory in the first case, and to a copy in the
 * second. */
static inline int alone_and_with_a_thread(void (*check)(void))
{
    check();
    start_thread(stay_idle, NULL);
    check();
    return 0;
}

/* Open for reading and writing, at its start. */
static inline int file_holding(const char *name, const char *text)
{
    int fd = open(name, O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK_EQUAL(pwrite(fd, text, strlen(text), 0), strlen(text));
    return fd;
}

/* The reading end of a pipe whose other end is closed. */
static inline int pipe_holding(const char *text)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    CHECK_EQUAL(write(ends[1], text, strlen(text)), strlen(text));
    close(ends[1]);
    return ends[0];
}

static inline char *map_shared(int fd, size_t pages)
{
    void *memory = mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(memory != MAP_FAILED);
    return (char *)memory;
}

/* The rest of the file as a string, which lasts until the next call. */
static inline char *read_rest(int fd)
{
    static char text[1 << 18];
    size_t size = 0;
    for (ssize_t got; (got = read(fd, text + size, sizeof text - 1 - size)) != 0; size += got)
        CHECK(got > 0);
    text[size] = '\0';
    return text;
}

static inline void ignore_signal(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
}

#define CHECK_BYTES(actual, text) CHECK(memcmp(actual, text, sizeof(text) - 1) == 0)
