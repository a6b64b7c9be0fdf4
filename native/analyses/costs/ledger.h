/* The costs of rows, and of the calls between them.
 *
 * A clock runs while costs count. An edge is open while it is anywhere on the running stack, and is
 * charged what the clock gains meanwhile. So recursion counts nothing twice, and memory grows with
 * the number of edges and not with the number of stacks. */
#pragma once

#include "analyses/simulation/simulation.h"
#include "exchange/costs.h"
#include "support/array.h"
#include "support/map.h"

/* Instructions, and then each enum cost. */
#define EVENT_COUNT (1 + COST_COUNT)
#define EVENT_INSTRUCTIONS 0

struct account {
    uint32_t row;
    const struct edge *outermost_edge; /* The first that is open, or NULL. */
    uint64_t own[EVENT_COUNT];
};

/* Where an edge leads from and to. Only with details, when each has an edge of its own. */
struct edge_ends {
    struct code_place site, destination;
};

struct edge {
    struct edge_ends ends;
    struct account *caller, *callee;
    uint32_t number;
    bool is_guessed;           /* It belongs to one frame alone: see guesses.h. */
    struct edge *next_touched; /* NULL if it has gained nothing since its gains were taken. */
    uint64_t calls;
    uint64_t own; /* Instructions that have yet to be added to the callee's account. */
    /* Its inclusive cost has two parts: `nested` while another call of the callee was open, and
     * `outermost`, which has the clock's width. */
    bool is_nested;
    uint64_t nested;
    uint64_t outermost[]; /* Then what all of these were when its gains were taken. */
};

struct ledger {
    uint64_t clock[EVENT_COUNT];
    size_t width; /* 1 for a clock of the chosen weight, or else EVENT_COUNT. */
    bool keeps_sites;
    bool is_guessing; /* Each edge that is asked for is a new, guessed one. */
    struct map accounts, edges;
    ARRAY(struct edge *) all_edges;
    struct edge *touched;
};

extern struct ledger ledger;

struct account *ledger_account(uint32_t row);
struct edge *ledger_edge(struct account *caller, struct account *callee, struct edge_ends ends);
/* Takes an edge off the list of those that may have gained, or gives NULL. */
struct edge *ledger_take_touched(void);
/* Adds what a closed edge has gained since the last time: nested, and then outermost. */
void ledger_add_gains(struct edge *edge, uint64_t *gains);
/* No edge may be open. Those that have nothing are left out, unless other rows refer to them. */
void ledger_send(bool numbers_edges);
/* After that, for another process. The accounts and edges last, with nothing in them. */
void ledger_clear(void);

static inline void ledger_touch(struct edge *edge)
{
    if (__builtin_expect(!edge->next_touched, false))
        edge->next_touched = TAKE(ledger.touched, edge);
}

static inline bool ledger_is_open(const struct edge *edge)
{
    return edge->callee->outermost_edge == edge || edge->is_nested;
}

/* `clock` and `width` are the ledger's: a copy and a constant where speed counts. */
static inline void ledger_open(struct edge *edge, bool is_outermost, const uint64_t *clock,
                               size_t width)
{
    ledger_touch(edge);
    if (!is_outermost) {
        edge->is_nested = true;
        edge->nested -= clock[0];
        return;
    }
    edge->callee->outermost_edge = edge;
    for (size_t event = 0; event < width; event++)
        edge->outermost[event] -= clock[event];
}

static inline void ledger_close(struct edge *edge, bool is_outermost, const uint64_t *clock,
                                size_t width)
{
    if (!is_outermost) {
        edge->is_nested = false;
        edge->nested += clock[0];
        return;
    }
    edge->callee->outermost_edge = NULL;
    for (size_t event = 0; event < width; event++)
        edge->outermost[event] += clock[event];
}
