/* What each piece of the stream costs, and to whom. */
#pragma once

#include "analyses/costs/generated_calls.h"

/* In a summary, for a piece with segments. */
#define ENTERS_SPECIALLY UINT32_MAX
/* For that too, and after a call, a return, and an indirect jump that is not known to be a switch.
 */
#define LEAVES_SPECIALLY 0

/* Instructions of a piece that have one scope. */
struct segment {
    struct spot start;
    uint8_t first, count;
    uint64_t events[EVENT_COUNT]; /* At each run. */
};

struct plan {
    struct spot start;
    struct code_place last; /* Of its last instruction. */
    /* Only if it has several scopes, or the clock counts every event. */
    uint32_t segment_count;
    struct segment *segments;
    enum interpreter_jump jump;
};

/* Up to the end of some record in a batch. One addition advances both counts. */
union progress {
    struct {
        uint32_t records, instructions;
    };
    uint64_t both;
};

/* All that most records need. Nothing happens between two pieces if the first leaves the scope that
 * the second enters. */
struct piece_summary {
    uint32_t enters, leaves;
    union progress step;
};

/* The reads, writes, branches and indirect branches of one run. */
typedef uint32_t fixed_costs __attribute__((vector_size(16)));
static const enum cost fixed_cost_kinds[] = {COST_READS, COST_WRITES, COST_BRANCHES,
                                             COST_INDIRECT_BRANCHES};

/* By piece. */
struct plans {
    const struct plan *all;
    struct piece_summary *summaries;
    uint64_t *runs; /* With a simulation: those that counted, unless it has segments. */
    /* With a simulation: whose all its costs are, or NULL if it has segments or needs the stack. */
    struct account *const *accounts;
    /* Whose fixed costs an evaluator's are, only the stack tells. These two are NULL until a
     * simulation has met one, and 0 for other pieces, and for those with segments. */
    const bool *needs_stack;
    const fixed_costs *costs_for_stack;
};

/* NULL for an evaluator's. */
static inline struct account *scope_account(const struct scope *scope)
{
    return scope->levels[0].marks & MARK_EVALUATOR ? NULL : scope->levels[scope->depth - 1].account;
}

/* The simulation may be NULL. */
void plans_begin(const struct simulation *simulation);
/* How many pieces have one. They last, as pieces do. */
size_t plans_count(void);
/* They include the batch's, and last until the next call. A piece of generated code gets a new plan
 * if another function has come with the same bytes at its address. */
struct plans plans_for(const struct stream_batch *batch);
/* Charges the accounts for the reads, writes and branches of the runs. */
void plans_settle(void);
