/* For tests that make a recording and read it back. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <string.h>
#include <sys/mman.h>

#include "replaylog/cursor.h"
#include "support/memory.h"

static inline void assert_succeeds(struct error *error)
{
    if (error)
        fail_msg("%s", error->message);
}

static inline void assert_fails_with(struct error *error, const char *words)
{
    if (!error || !strstr(error->message, words))
        fail_msg("expected \"%s\", got \"%s\"", words, error ? error->message : "no error");
    error_free(error);
}

static inline int file_with(const void *content, size_t size)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    assert_int_equal(write(fd, content, size), size);
    return fd;
}

static inline uint8_t *content_of(int fd, size_t *size)
{
    *size = lseek(fd, 0, SEEK_END);
    uint8_t *content = allocate(*size);
    assert_int_equal(pread(fd, content, *size, 0), *size);
    return content;
}

/* `variety` is the number of byte values that occur, so 256 cannot be compressed. */
static inline uint8_t *random_bytes(size_t size, unsigned seed, unsigned variety)
{
    uint8_t *bytes = allocate(size);
    for (size_t index = 0; index < size; index++)
        bytes[index] = (rand_r(&seed) >> 8) % variety;
    return bytes;
}

/* Leaves `fd` open. */
static inline struct log *opened(int fd)
{
    struct log *log;
    assert_succeeds(log_open_descriptor(dup(fd), "test", &log));
    return log;
}

static inline void assert_same_record(const struct record *actual, const struct record *expected)
{
    assert_int_equal(actual->kind, expected->kind);
    assert_int_equal(actual->time, expected->time);
    assert_int_equal(actual->stamp, expected->stamp);
    assert_int_equal(actual->hash_byte, expected->hash_byte);
    assert_memory_equal(actual->fields, expected->fields, sizeof(actual->fields));
    assert_int_equal(actual->size, expected->size);
    assert_true(!actual->size || memcmp(actual->bytes, expected->bytes, actual->size) == 0);
}
