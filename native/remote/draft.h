/* Bytes that are written with stdio and then used as one block. */
#pragma once

#include <stdio.h>

#include "support/memory.h"

/* A zeroed one is empty. It must not move while it is being written. */
struct draft {
    char *bytes;
    size_t size;
};

/* Discards what it held. Closing the stream sets `bytes` and `size`. */
static inline FILE *draft_begin(struct draft *draft)
{
    free(draft->bytes);
    FILE *stream = open_memstream(&draft->bytes, &draft->size);
    ASSERT(stream);
    return stream;
}

static inline void draft_release(struct draft *draft)
{
    free(draft->bytes);
    *draft = (struct draft){0};
}

static inline void close_stream_at_scope_end(FILE **stream)
{
    if (*stream)
        fclose(*stream);
}

#define AUTO_DRAFT __attribute__((cleanup(draft_release)))
#define AUTO_STREAM __attribute__((cleanup(close_stream_at_scope_end)))
