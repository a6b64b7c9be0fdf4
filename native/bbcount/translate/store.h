/* The code cache's records of its fragments and exits. They lie in the engine's window with the
 * code, and name each other by number, so they need no allocator and hold no pointer that differs
 * between processes. All of this is light. */
#pragma once

#include "bbcount/translate/machine.h"
#include "bbcount/translate/translation.h"

/* Numbers start at 1, and last until the cache is emptied. */
struct fragment {
    struct fragment_spec spec;
    uint32_t incoming;       /* The first exit that is linked to it. */
    uint32_t next_in_bucket; /* Removed ones are left out. */
    uint16_t guest_size, size;
    int8_t debt_left;
    bool inlined : 1; /* Reached only from the fragment before. */
    bool promoted : 1;
    bool removed : 1;
};

struct cache_exit {
    struct entry to;
    uint32_t jump_end;
    uint32_t owner;
    union {
        uint32_t next_incoming; /* The next exit that is linked to the same fragment. */
        uint32_t sequel; /* A breakpoint's is never linked: the fragment that last came after it. */
    };
    uint16_t spilled;
    uint8_t kind;
    bool conditional : 1;
    bool falls_through : 1;
};

/* Where cold or hot code goes. Its fragments are numbered in the order of their code. */
struct region {
    uint32_t code_end;
    uint32_t fragments_end;
};

#define FIRST_COLD_FRAGMENT 1
#define FIRST_HOT_FRAGMENT (3 << 18)
#define FRAGMENT_LIMIT (1 << 20)
#define EXIT_LIMIT ((STORE_START - STUBS_START) / STUB_BYTES)

/* Neighbours in the guest's code share a bucket or have neighbouring ones, which spares the
 * processor's caches and lets a range be searched. */
#define BUCKET_BYTES 8
#define BUCKET_COUNT (1 << 20)

struct store {
    struct region cold, hot;
    uint32_t exits_end;
    uint32_t stubs_end; /* The exit up to which stubs have been written. */
    uint32_t times_emptied;
    uint32_t cold_built, hot_built; /* How many fragments came from a manifest. */
    bool pairs_calls;
    uint32_t buckets[BUCKET_COUNT];
    struct fragment fragments[FRAGMENT_LIMIT];
    struct cache_exit exits[EXIT_LIMIT];
};

#define STORE ((struct store *)STORE_START)
_Static_assert(sizeof(struct store) <= CODE_START - STORE_START, "the store fits the window");

static inline struct fragment *fragment_of(uint32_t number)
{
    return &STORE->fragments[number];
}

static inline struct cache_exit *cache_exit(uint32_t number)
{
    return &STORE->exits[number];
}

static inline uint32_t *bucket_of(uint64_t pc)
{
    return &STORE->buckets[pc / BUCKET_BYTES % BUCKET_COUNT];
}

static inline bool is_hot(uint32_t fragment)
{
    return fragment >= FIRST_HOT_FRAGMENT;
}

static inline struct region *region_of(uint32_t fragment)
{
    return is_hot(fragment) ? &STORE->hot : &STORE->cold;
}

static inline uint32_t entrance_of(const struct fragment *fragment)
{
    return fragment->spec.address + (is_chained(fragment->spec.entry) ? CHAIN_JUMP_BYTES : 0);
}

/* For a chained entry: see BRANCH_TABLE. */
static inline unsigned column_of(struct entry entry)
{
    return entry.debt + (entry.mode == ENTRY_VIRTUAL ? FIRST_VIRTUAL_COLUMN : 0);
}

/* How the latest indirect branch enters its target. */
static inline struct entry chained_entry(uint64_t target)
{
    int column = MACHINE->source.column;
    if (column >= FIRST_VIRTUAL_COLUMN)
        return (struct entry){target, column - FIRST_VIRTUAL_COLUMN, .mode = ENTRY_VIRTUAL};
    return (struct entry){target, column, .mode = ENTRY_INDIRECT};
}

/* The fragment whose code holds the address. */
static inline const struct fragment *fragment_at(uint32_t code)
{
    uint32_t low = code < HOT_CODE_START ? FIRST_COLD_FRAGMENT : FIRST_HOT_FRAGMENT;
    uint32_t high = region_of(low)->fragments_end;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (fragment_of(middle)->spec.address <= code)
            low = middle;
        else
            high = middle;
    }
    return fragment_of(low);
}
