/* Unwinds for analyses/stacks.h, which may do so millions of times: it gives each distinct frame a
 * number, and takes a few nanoseconds for a frame that needs only rsp and rbp (trail.h). A stack
 * with any other frame is left to the unwinder, so the results are the same as its own. It then
 * puts Python's frames among them. */
#pragma once

#include "stacks/unwind/unwinder.h"

/* A rough measure of time. */
#define COST_OF_QUICK_FRAME 1
#define COST_OF_SLOW_FRAME 8

struct walked_stack {
    ARRAY(uint32_t) frames; /* From the innermost outward. */
    enum truncation truncation;
    const char *python_problem; /* As in struct python_stack. */
    bool was_quick;
    size_t kept; /* At least so many outer frames are those of the walker's walk before. */
};

struct walker;

/* The log and the unwinder must outlast it. */
struct walker *walker_new(struct unwinder *unwinder);

/* Replaces what the stack held. It gets at most `depth_limit` frames. */
void walker_walk(struct walker *walker, const struct registers *registers, size_t depth_limit,
                 struct walked_stack *stack);
/* As unwind_begin and unwind_step, and so without Python's frames. */
void walker_begin(struct walker *walker, struct walked_stack *stack);
bool walker_step(struct walker *walker, struct unwind_cursor *cursor, struct walked_stack *stack);
/* Numbers count up from 0. NULL past the last. */
const struct frame *walker_frame(const struct walker *walker, uint32_t number);
