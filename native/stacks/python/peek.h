/* Looks at the guest's memory in place. A Python stack takes several small reads for each frame,
 * in a few mappings, which are therefore remembered. It is light: see translate/context.h. */
#pragma once

#include <string.h>

#include "bbcount/guest/memory.h"

#define PEEK_REMEMBERED 512

struct peeked_range {
    uint64_t start, size;
};

extern struct peeked_range peeked_ranges[PEEK_REMEMBERED];

/* Must come first whenever the guest has run. */
void peek_begin(void);
const void *peek_slowly(uint64_t address, uint64_t size);

static inline struct peeked_range *peeked_range_for(uint64_t address)
{
    return &peeked_ranges[(address >> 14 ^ address >> 23 ^ address >> 40) % PEEK_REMEMBERED];
}

/* NULL unless all the bytes are readable. */
static inline const void *peek(uint64_t address, uint64_t size)
{
    const struct peeked_range *range = peeked_range_for(address);
    uint64_t offset = address - range->start;
    if (offset < range->size && size <= range->size - offset)
        return guest_pointer(address);
    return peek_slowly(address, size);
}

/* These give 0 for what is not readable. */

static inline uint64_t peek_word(uint64_t address)
{
    uint64_t word = 0;
    const void *bytes = peek(address, sizeof(word));
    if (bytes)
        __builtin_memcpy(&word, bytes, sizeof(word));
    return word;
}

static inline uint32_t peek_32(uint64_t address)
{
    uint32_t number = 0;
    const void *bytes = peek(address, sizeof(number));
    if (bytes)
        __builtin_memcpy(&number, bytes, sizeof(number));
    return number;
}
