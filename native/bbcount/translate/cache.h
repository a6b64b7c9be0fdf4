/* The code cache: which fragments there are, and where they go.
 *
 * A fragment is translated when it is first reached. If the exit that reached it is the last code
 * so far, the jump is dropped and the two fall through, so code is laid out along the path that ran
 * and code that never runs takes no room. When the cache is full it starts afresh.
 *
 * At first a fragment is cold. When the dispatcher catches a cold one running, which is likely only
 * of one that runs often, it promotes it: the path that next runs from there is translated again as
 * hot code, which lies apart and is faster (see planning.h).
 *
 * All but cache_create is light. */
#pragma once

#include "bbcount/translate/store.h"
#include "support/error.h"

/* Maps the engine's window. */
struct error *cache_create(void);
/* A hint that it will hold about so many. */
void cache_expect(uint64_t fragments);

/* The code for this entry, translated if need be, to which the exit is then linked unless it is 0.
 * Returns 0 if there is no instruction to translate. */
uint32_t cache_follow(struct entry entry, uint32_t exit);
/* The same for what comes after a breakpoint. Its exit is not linked, but remembers the answer. */
uint32_t cache_follow_breakpoint(struct entry entry, uint32_t exit);
/* For the latest indirect branch: the code for its target if there is any, or else MISS_STUB. */
uint32_t cache_search(uint64_t target);
/* The fragment for this entry, or 0. */
uint32_t cache_find(struct entry entry);

/* What was chosen for a fragment. No choice can make its code wrong. */
struct fragment_choice {
    struct entry entry;
    int32_t predicted;
    uint8_t direct_debt, is_hot, is_inlined;
};

/* Translates ahead of any run. `exit` leads there and can fall through, or is 0. */
void cache_add_as_chosen(const struct fragment_choice *choice, uint32_t exit);

/* For a cold fragment that has just paid. It may still run to its end. */
void cache_promote(uint32_t fragment);

void cache_empty(void);
/* The same between runs. It leaves the old code alone, which a fork would have to copy. */
void cache_discard(void);
/* Makes the fragment unreachable. */
void cache_remove(uint32_t fragment);
/* Makes a dormant fragment reachable: see groups.h. */
void cache_restore(uint32_t fragment);
/* Removes the fragments that were made from any of these bytes. */
void cache_remove_range(uint64_t start, uint64_t end);
/* Removes those that depend on whether there is one. */
void cache_remove_at_breakpoint(uint64_t address);

/* The guest's state at an instruction in the cache that faulted. */
struct mark cache_locate(uint32_t code);
/* Where the guest is at any instruction in the cache. If the guest's code may have changed since it
 * was translated, that is the start of the block. */
struct entry cache_locate_running(uint32_t code);
