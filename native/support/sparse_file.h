/* A file in memory for processes that are forked later. It takes room only where it is written. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct sparse_file {
    int fd;
    /* Zeroed memory that goes with it, which forks share too. NULL after a failure. It is
     * read-only outside UNLOCK_HEAD, so that a stray store cannot reach another process. */
    void *head;
    size_t head_size;
};

/* Fails under a limit on file sizes that is less than `size`. */
struct sparse_file sparse_file_new(const char *name, uint64_t size, size_t head_size);
/* In this process alone, which can then no longer write to either. It may be zeroed or closed. */
void sparse_file_close(struct sparse_file *file);

/* Makes the head writable until the end of the scope. For one thread at a time, and not nested. */
#define UNLOCK_HEAD(file)                                                                        \
    __attribute__((cleanup(sparse_file_lock), unused)) const struct sparse_file *unlocked_file = \
        sparse_file_unlock(file)
const struct sparse_file *sparse_file_unlock(const struct sparse_file *file);
void sparse_file_lock(const struct sparse_file *const *file);
