/* Where a writer finds the pieces that an earlier one has compressed, and leaves its own. The
 * functions are called on the spool's thread. */
#pragma once

#include <stddef.h>

#include "replaylog/numbering.h"

/* The hash is not made to withstand forgery, so one file's pieces never stand for another's. */
struct piece_key {
    uint64_t device, inode;
    struct content_hash hash;
};

struct piece_cache {
    /* Gives the compressed size, or 0. */
    size_t (*find)(void *owner, const struct piece_key *key, void *buffer, size_t capacity);
    void (*keep)(void *owner, const struct piece_key *key, const void *compressed, size_t size);
    void *owner;
};
