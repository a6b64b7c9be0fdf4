/* Unwinds a stack whose frames need only rsp and rbp, and keeps them for the next time. Most of a
 * stack is then as it was. Checking that needs no search for a rule, and lets the processor read
 * all the return addresses at once. */
#pragma once

#include "stacks/unwind/unwinder.h"
#include "support/map.h"

/* Sets the address of an innermost frame apart from a return address. No code is up there. */
#define INNERMOST (1ULL << 63)

union known_pc {
    struct {
        uint32_t frame;
        struct shortcut shortcut;
    };
    uint64_t word;
};

struct passed_frame {
    uint64_t rsp, key; /* The latter is its address, perhaps with INNERMOST. */
    union known_pc pc;
};

/* It starts zeroed, but for the first two members. */
struct trail {
    union known_pc (*learn)(void *context, uint64_t key); /* Never all zeros. */
    void *context;

    ARRAY(struct passed_frame) frames; /* From the outermost inward. */
    size_t kept;                       /* How many of them the walk before had too. */
    bool is_whole;

    ARRAY(struct passed_frame) inner;
    uint64_t generation;
    struct map known;
};

/* False, with the frames as they were, if the stack has any other kind of frame. */
bool trail_follow(struct trail *trail, const struct registers *registers, size_t depth_limit);
