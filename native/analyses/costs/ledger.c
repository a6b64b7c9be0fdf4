#include "analyses/costs/ledger.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "analyses/analysis.h"
#include "support/lasting.h"

static LASTING struct edge end_of_list;

LASTING struct ledger ledger = {.touched = &end_of_list};

struct account *ledger_account(uint32_t row)
{
    struct account *account = map_object(&ledger.accounts, row, sizeof(*account));
    account->row = row;
    return account;
}

struct edge *ledger_edge(struct account *caller, struct account *callee, struct edge_ends ends)
{
    uint64_t key = (uint64_t)caller->row << 32 | callee->row;
    if (ledger.keeps_sites)
        key = XXH3_64bits_withSeed(&ends, sizeof(ends), key);
    struct edge *edge = (struct edge *)map_get(&ledger.edges, key);
    if (edge && !ledger.is_guessing)
        return edge;
    edge = allocate(sizeof(*edge) + (2 * ledger.width + 1) * sizeof(edge->outermost[0]));
    edge->number = ledger.all_edges.count;
    ARRAY_PUSH(&ledger.all_edges, edge);
    edge->caller = caller;
    edge->callee = callee;
    if (ledger.keeps_sites)
        edge->ends = ends;
    edge->is_guessed = ledger.is_guessing;
    if (edge->is_guessed)
        edge->next_touched = edge; /* So it never joins the list. */
    else
        map_put(&ledger.edges, key, (uint64_t)edge);
    return edge;
}

struct edge *ledger_take_touched(void)
{
    if (ledger.touched == &end_of_list)
        return NULL;
    struct edge *edge = ledger.touched;
    ledger.touched = TAKE(edge->next_touched, NULL);
    return edge;
}

void ledger_add_gains(struct edge *edge, uint64_t *gains)
{
    uint64_t *earlier = edge->outermost + ledger.width;
    gains[0] += edge->nested - TAKE(earlier[0], edge->nested);
    for (size_t event = 0; event < ledger.width; event++)
        gains[1 + event] +=
            edge->outermost[event] - TAKE(earlier[1 + event], edge->outermost[event]);
}

static bool is_zero(const uint64_t *events, size_t count)
{
    static const uint64_t nothing[EVENT_COUNT];
    return memcmp(events, nothing, count * sizeof(*events)) == 0;
}

void ledger_send(bool numbers_edges)
{
    ARRAY_FOR_EACH(edge, &ledger.all_edges)
        (*edge)->callee->own[EVENT_INSTRUCTIONS] += (*edge)->own;
    MAP_FOR_EACH(entry, &ledger.accounts) {
        const struct account *account = (const struct account *)entry->value;
        if (!is_zero(account->own, EVENT_COUNT))
            SEND_ROW(row_costs, {account->row, {account->own, EVENT_COUNT}});
    }
    ARRAY_FOR_EACH(each, &ledger.all_edges) {
        const struct edge *edge = *each;
        if (!numbers_edges && !edge->calls && !edge->nested &&
            is_zero(edge->outermost, ledger.width))
            continue;
        if (edge->is_guessed) {
            SEND_ROW(edge_costs, {0});
            continue;
        }
        SEND_ROW(edge_costs, {.caller = edge->caller->row,
                              .callee = edge->callee->row,
                              .site = edge->ends.site,
                              .destination = edge->ends.destination,
                              .calls = edge->calls,
                              .inclusive = edge->outermost[0] + edge->nested,
                              .outermost = {edge->outermost, ledger.width}});
    }
}

void ledger_clear(void)
{
    while (ledger_take_touched())
        continue;
    memset(ledger.clock, 0, sizeof(ledger.clock));
    MAP_FOR_EACH(entry, &ledger.accounts)
        memset(((struct account *)entry->value)->own, 0, sizeof(ledger.clock));
    ARRAY_FOR_EACH(each, &ledger.all_edges) {
        struct edge *edge = *each;
        edge->calls = edge->own = edge->nested = 0;
        memset(edge->outermost, 0, (2 * ledger.width + 1) * sizeof(edge->outermost[0]));
    }
}
