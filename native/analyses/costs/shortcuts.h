/* Calls, returns, tail calls and PLT stubs in their commonest forms. What transfers_follow made of
 * a pair of pieces is remembered, and done again while the stack pointer is as expected. */
#pragma once

#include "analyses/costs/plans.h"
#include "analyses/costs/transfers.h"

/* Pushes one frame. */
struct shortcut {
    /* A record's word; out of a stub, the edge that led into it; or out of an evaluator, the word
     * and the calling row. */
    uint64_t from;
    uint32_t to; /* See shortcut_target. */
    uint32_t flags;
    struct edge *edge;
    uint32_t function, caller_scope;
};

/* One takes the place of any other with its hash. The table grows so that few do. */
struct shortcuts {
    struct shortcut *table;
    uint32_t last_offset; /* In bytes, and so a mask too. */
};

extern struct shortcuts shortcuts;

/* Comes before any is looked for. */
void shortcuts_forget(void);

/* A transfer between two pieces of the stream. */
struct step {
    uint32_t from, to;      /* Their records' words. */
    uint64_t stack_pointer; /* Afterwards. */
};

/* Follows the transfer, which the step describes, and remembers it if it can be repeated. `scope`
 * is the one that it leaves, and `enters` is from the next piece's summary. */
void shortcuts_learn(struct step step, const struct transfer *transfer, const struct scope *scope,
                     uint32_t enters);

/* Takes the running stack through the step, or returns false if that has no shortcut. `scope` is
 * the number of the one that it enters. */
bool shortcuts_take(struct step step, uint32_t scope);

/* From the record before this one. */
static inline struct step step_to(const struct stream_record *next)
{
    return (struct step){next[-1].word, next->word, next->stack_pointer};
}

static inline enum piece_ending kind_of(struct step step)
{
    return step.from % (1 << ENDING_BITS);
}

static inline bool is_call(struct step step)
{
    return kind_of(step) == PIECE_CALL || kind_of(step) == PIECE_INDIRECT_CALL;
}

static inline bool stays_in_scope(const struct piece_summary *summaries, struct step step)
{
    return STREAM_BY_PIECE(summaries, step.from)->leaves ==
           STREAM_BY_PIECE(summaries, step.to)->enters;
}

/* The fast path looks for the plain word, and so never comes to one with segments. */
static inline uint32_t shortcut_target(struct step step, uint32_t enters)
{
    return enters == ENTERS_SPECIALLY ? ~step.to : step.to;
}

/* It takes the lower half of `from`. */
static inline struct shortcut *shortcut_for(struct shortcuts all, uint64_t from, uint32_t to)
{
    uint32_t hash = (uint32_t)from * 0x9e3779b1 + to * 0x85ebca6b;
    return (struct shortcut *)((char *)all.table + (hash >> 9 & all.last_offset));
}

static inline const struct shortcut *shortcut_find(struct shortcuts all, uint64_t from, uint32_t to)
{
    const struct shortcut *shortcut = shortcut_for(all, from, to);
    return __builtin_expect(shortcut->from == from && shortcut->to == to, true) ? shortcut : NULL;
}

static inline uint64_t shortcut_source(struct step step, const struct shadow_frame *top)
{
    if (!is_call(step) && top->flags & FRAME_STUB)
        return (uint64_t)top->edge;
    if (!(top->flags & MARK_EVALUATOR))
        return step.from;
    uint32_t row = top->edge->callee->row;
    return 1ULL << 63 | (uint64_t)row << 32 | (step.from + row * (uint32_t)GOLDEN_RATIO);
}

/* A call just under its caller's frame, or a jump from a function that was called. */
static inline bool is_plain(struct step step, const struct shadow_frame *top)
{
    if (is_call(step))
        return top->slot - step.stack_pointer - 1 < LARGEST_FRAME;
    return kind_of(step) != PIECE_RETURN && step.stack_pointer == top->slot && top->caller_scope;
}

/* Whether a return, into that scope, is the plain end of a frame with this slot and caller. */
static inline bool returns_to(struct step step, uint64_t slot, uint32_t caller_scope,
                              uint32_t scope)
{
    return step.stack_pointer == slot + sizeof(uint64_t) && caller_scope == scope;
}

/* Whether a jump may lead back to a function that jumped here. */
static inline bool may_jump_back(const struct shadow_frame *top, const struct shortcut *shortcut)
{
    return top[-1].slot == top->slot && shortcut->edge->callee->outermost_edge;
}
