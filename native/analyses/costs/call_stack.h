/* Shadows of the guest's stacks: one for each thread and each coroutine. One of them is running,
 * and only its edges are open in the ledger. */
#pragma once

#include "analyses/costs/scopes.h"

/* A callee that lies farther from its caller is taken to be on another stack. */
#define LARGEST_FRAME (64UL << 10)

enum frame_flag {
    /* The lowest are enum level_mark. A frame has the first two if any below it has. */
    FRAME_HOLDS_EDGE = 1 << 5, /* It is the first on its stack with that edge. */
    FRAME_OUTERMOST = 1 << 6,  /* It is the first with that row. */
    FRAME_INLINED = 1 << 7,
    FRAME_STUB = 1 << 8,        /* Where it jumps to takes its place. */
    FRAME_ENTRY_POINT = 1 << 9, /* The same, for code that nothing called. */
    FRAME_SIGNAL = 1 << 10,
    FRAME_MOVED = 1 << 11,  /* It, or one below it, does not lie just under its caller. */
    FRAME_PYTHON = 1 << 12, /* See python_calls.h. */
    FRAME_DIRECT = 1 << 13, /* It was found by unwinding, and its caller's instruction names it. */
};

#define INHERITED_FLAGS (MARK_FOCUSED | MARK_IGNORED | FRAME_MOVED)

struct shadow_frame {
    /* Where its return address is. Inlined functions, and those reached by jumps, share it. */
    uint64_t slot;
    struct edge *edge;
    uint32_t function; /* 0 if it stands for no code. */
    /* The number of the scope that made the call, which a return is expected in; or 0. */
    uint32_t caller_scope;
    uint32_t holder; /* How many frames down the nearest with FRAME_HOLDS_EDGE is, or the first. */
    uint32_t flags;
    uint32_t node;         /* In the tree. */
    uint32_t python_frame; /* With FRAME_PYTHON, it tells the interpreter's frames apart. */
};

struct open_call {
    struct watched_call call;
    size_t depth;
    bool is_repeat; /* By a jump back to a frame that was there. */
};

/* Where an indirect jump with this stack pointer is known to lead. */
struct resumption {
    struct call_stack *stack; /* NULL if nothing is known. */
    size_t depth;             /* Of the frame that goes on, or that calls the jump's target. */
    uint64_t stack_pointer;
};

struct call_stack {
    /* The first is a sentinel, with ROW_NONE. */
    struct shadow_frame *frames, *top, *limit;
    uint64_t base;      /* The stack pointer that it began with. */
    uint64_t left_at;   /* How many switches there had been when it last stopped running. */
    uint64_t time_away; /* What the clock gained while it was not running. */
    int users;          /* Threads that are on it or began on it, and its goroutine. */
    ARRAY(struct open_call) watched;
    struct resumption next;
    int32_t tid;         /* Of the thread that began on it, or 0. */
    struct guess *guess; /* See guesses.h. It may be NULL. */
    bool has_strayed;    /* As in the row thread_stack. */
    size_t guessed;      /* The depth of the last guessed frame that is left. */
};

struct call_stacks {
    struct call_stack *running;
    struct call_stack *home;        /* The one that the running thread began on. */
    bool is_selected;               /* The time and the thread are of interest. */
    bool has_focus, has_filter;     /* The second with marks of focus or of what to ignore. */
    bool is_observed;               /* By the tree, or for watched calls. */
    ARRAY(struct call_stack *) all; /* By base. */
    uint64_t switches;
};

extern struct call_stacks call_stacks;

/* An empty one, for that thread or else with 0. It replaces an unused one that has the same base.
 */
struct call_stack *call_stack_new(uint64_t base, int32_t tid);
void call_stack_free(struct call_stack *stack);
/* The index in `all` of the first whose base is at least this. */
size_t call_stacks_from(uint64_t base);
/* Takes time by the number of distinct edges, not by depth. NULL for none. */
void call_stacks_run(struct call_stack *stack);
/* The same, for a stack that the running thread moves to. */
void call_stacks_switch(struct call_stack *stack);

/* These two are for the running stack. */
void call_stack_push(struct call_stack *stack, struct edge *edge, uint64_t slot, uint32_t function,
                     uint32_t flags, bool is_call);
void call_stack_pop(struct call_stack *stack);

/* Whether costs count now. */
static inline bool call_stack_counts(const struct call_stack *stack)
{
    return call_stacks.is_selected &&
           (stack->top->flags & (MARK_FOCUSED | MARK_IGNORED)) == MARK_FOCUSED;
}

/* The core of call_stack_push, for a stack that has room. It counts no call, tells no observer, and
 * leaves the node and the caller's scope unset. See ledger_open for the last two. */
static inline struct shadow_frame *push_frame(struct shadow_frame *caller, struct edge *edge,
                                              uint64_t slot, uint32_t function, uint32_t flags,
                                              const uint64_t *clock, size_t width)
{
    struct shadow_frame *frame = caller + 1;
    flags |= caller->flags & INHERITED_FLAGS;
    frame->slot = slot;
    frame->edge = edge;
    frame->function = function;
    frame->holder = 0;
    if (__builtin_expect(!edge->callee->outermost_edge, true)) {
        flags |= FRAME_HOLDS_EDGE | FRAME_OUTERMOST;
        ledger_open(edge, true, clock, width);
    } else if (!ledger_is_open(edge)) {
        flags |= FRAME_HOLDS_EDGE;
        ledger_open(edge, false, clock, width);
    } else {
        frame->holder = caller->holder + 1;
    }
    frame->flags = flags;
    return frame;
}

static inline struct shadow_frame *pop_frame(struct shadow_frame *frame, const uint64_t *clock,
                                             size_t width)
{
    if (__builtin_expect(frame->flags & FRAME_OUTERMOST, true))
        ledger_close(frame->edge, true, clock, width);
    else if (frame->flags & FRAME_HOLDS_EDGE)
        ledger_close(frame->edge, false, clock, width);
    return frame - 1;
}
