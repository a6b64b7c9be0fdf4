/* The links from CPython's runtime to its threads, and from a thread through its frames. What they
 * lead to is not checked. They read through peek.h, and are light too. */
#pragma once

#include "stacks/python/interpreters.h"
#include "stacks/python/peek.h"

/* A PyThreadState. Begin with a zeroed one. */
struct thread_cursor {
    uint64_t state;
    uint64_t owner; /* Its PyInterpreterState. */
    size_t count;
};

/* Goes through the threads of the main interpreter and of all others. */
bool python_next_thread(const struct interpreter *interpreter, struct thread_cursor *cursor);
bool python_is_main_interpreter(const struct interpreter *interpreter, uint64_t owner);
/* Whether the frame lies in the part of the thread's stack of frames that has been given back. */
bool python_is_popped(const struct interpreter *interpreter, uint64_t state, uint64_t frame);

enum frame_owner {
    OWNED_BY_THREAD,
    OWNED_BY_GENERATOR,
    OWNED_BY_FRAME_OBJECT, /* It has ended. */
    /* From 3.12 on, each call of the evaluator begins with such a frame, in its own native one. */
    OWNED_BY_EVALUATOR,
    OWNED_BY_C_STACK,
};

/* A _PyInterpreterFrame. */
struct frame_link {
    uint64_t previous, code, instruction;
    uint8_t owner; /* enum frame_owner */
};

/* For a frame that a generator owns. */
bool python_is_executing(uint64_t frame);

/* From 3.14 on, a frame's references have flags in their lowest bits. */
#define REFERENCE_FLAGS 3ULL

static inline bool python_read_link(const struct interpreter *interpreter, uint64_t frame,
                                    struct frame_link *out)
{
    const struct python_layout *layout = &interpreter->layout;
    const uint8_t *header = frame % sizeof(frame) ? NULL : peek(frame, layout->frame.size);
    if (!header)
        return false;
    __builtin_memcpy(&out->previous, header + layout->frame.previous, sizeof(out->previous));
    __builtin_memcpy(&out->code, header + layout->frame.code, sizeof(out->code));
    __builtin_memcpy(&out->instruction, header + layout->frame.instruction,
                     sizeof(out->instruction));
    out->code &= ~REFERENCE_FLAGS;
    out->owner = header[layout->frame.owner];
    return true;
}
