/* The code cache: the fragments that have been translated, and the links between them.
 *
 * A fragment is translated when it is first reached. If the exit that reached it is the last code
 * in the cache, the jump is dropped and the two fall through, so code is laid out along the path
 * that ran and code that never runs takes no room. When the cache is full it starts afresh.
 *
 * The lookups and cache_link are light: see dispatch.c. */
#pragma once

#include "bbcount/translate/translation.h"
#include "support/error.h"

/* Fragments and exits go by their numbers, which start at 1 and last until the cache is flushed. */
struct cache_exit {
    struct entry to;
    uint32_t jump_end;
    uint32_t owner;
    uint32_t next_incoming; /* The next exit that is linked to the same fragment. */
    uint16_t spilled;
    uint8_t kind;
    bool conditional : 1;
    bool falls_through : 1;
};

/* Maps the engine's window. */
struct error *cache_create(void);

const struct cache_exit *cache_exit(uint32_t number);
/* The fragment for this entry, or 0. */
uint32_t cache_find(struct entry entry);
uint32_t cache_code(uint32_t fragment);
void cache_link(uint32_t exit, uint32_t fragment);

/* Translates a fragment, and links the exit to it unless that is 0. Returns 0 if there is no
 * instruction to translate. */
uint32_t cache_add(struct entry entry, uint32_t exit);
/* Makes the fragment unreachable. */
void cache_remove(uint32_t fragment);
/* Removes the fragments that were made from any of these bytes. */
void cache_remove_range(uint64_t start, uint64_t end);

/* The guest's state at an instruction in the cache that faulted. */
struct mark cache_locate(uint32_t code);
