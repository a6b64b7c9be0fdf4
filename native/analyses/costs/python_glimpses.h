/* A *glimpse* of the running thread's innermost Python frames. It is taken by light code and says
 * all that a call or a return needs, so the shadow stack can follow it when the guest is long gone.
 */
#pragma once

#include "bbcount/translate/instrument/stream.h"
#include "stacks/python/code.h"
#include "stacks/python/links.h"

#define GLIMPSED_CALLS 2
/* It lies in no evaluator's frame. */
#define NO_ANCHOR UINT64_MAX

struct python_call {
    uint32_t tag; /* Tells the interpreter's frames apart. */
    uint32_t function;
};

/* The content of a note. */
struct __attribute__((packed, aligned(4), may_alias)) glimpse {
    uint32_t count;  /* With fewer than it could have, the evaluation has no others. */
    uint64_t anchor; /* See chain.h. It lies above the stack pointer, or is 0 if it was not seen. */
    struct python_call calls[GLIMPSED_CALLS]; /* From the innermost outward. */
};

static inline uint32_t tag_of(uint64_t frame)
{
    return frame / sizeof(uint64_t);
}

/* The call that makes a generator runs none of its body, and the interpreter's own shim none of
 * the program's. Neither is a call to Python's profilers. */
static inline bool counts_as_call(const struct python_code *code, const struct frame_link *link)
{
    return code->first_traceable < code->count &&
           (!code->is_generator || link->owner == OWNED_BY_GENERATOR);
}

/* Until this, or after it with NULL, no glimpse succeeds. `frame_size` is the evaluator's. */
void glimpses_allow(struct interpreter *interpreter, uint64_t frame_size);
/* Light. It fails at code that it has not learnt, and at anything irregular. */
bool glimpse_take(uint64_t stack_pointer, void *glimpse);
/* Learns the code that one would now fail at. A function is left out until it `is_named`. */
void glimpses_learn(uint64_t stack_pointer, bool (*is_named)(uint32_t function));
