#include "analyses/costs/plans.h"

#include "analyses/costs/details.h"
#include "analyses/costs/generated_scopes.h"
#include "analyses/costs/shortcuts.h"
#include "support/lasting.h"

#define NEVER_STALE UINT32_MAX

static LASTING struct {
    const struct simulation *simulation;
    ARRAY(struct plan) all;
    ARRAY(struct piece_summary) summaries;
    ARRAY(uint64_t) runs;
    ARRAY(struct piece) pieces; /* Only with a simulation, as are the runs. */
    ARRAY(uint32_t) checked_in; /* The generation of generated code. */
    ARRAY(struct account *) accounts;
    ARRAY(bool) needs_stack;
    ARRAY(fixed_costs) costs_for_stack;
    bool has_evaluator;
    ARRAY(struct segment) draft;
} plans;

void plans_begin(const struct simulation *simulation)
{
    plans.simulation = simulation;
    if (!plans.all.count)
        shortcuts_forget();
}

size_t plans_count(void)
{
    return plans.all.count;
}

static void add_events(const struct piece *piece, size_t instruction, uint64_t events[EVENT_COUNT])
{
    events[EVENT_INSTRUCTIONS]++;
    if (plans.simulation)
        simulation_add_fixed_costs(plans.simulation, piece, instruction, events + 1);
}

static void draft_segments(const struct piece *piece)
{
    plans.draft.count = 0;
    struct spot spot = {0};
    uint64_t address = piece->address, known_end = address;
    for (size_t index = 0; index < piece->instruction_count; address += piece->lengths[index++]) {
        if (address >= known_end) {
            const struct scope *before = spot.scope;
            spot = scopes_find(address);
            known_end = address + spot.room;
            if (spot.scope != before)
                ARRAY_PUSH(&plans.draft, (struct segment){spot, .first = index});
        }
        struct segment *segment = &plans.draft.items[plans.draft.count - 1];
        plans.has_evaluator |= plans.simulation && spot.scope->levels[0].marks & MARK_EVALUATOR;
        segment->count++;
        add_events(piece, index, segment->events);
    }
}

static void plan_costs_for_stack(size_t number, const struct segment *only)
{
    bool needs_stack = only && only->start.scope->levels[0].marks & MARK_EVALUATOR;
    plans.accounts.items[number] = only ? scope_account(only->start.scope) : NULL;
    plans.needs_stack.items[number] = needs_stack;
    for (size_t kind = 0; kind < COUNT_OF(fixed_cost_kinds); kind++)
        plans.costs_for_stack.items[number][kind] =
            needs_stack ? only->events[1 + fixed_cost_kinds[kind]] : 0;
}

static void make_plan(const struct piece *piece, size_t number)
{
    draft_segments(piece);
    const struct segment *first = plans.draft.items;
    struct plan plan = {.start = first->start, .last = first->start.place};
    plan.last.offset += piece->size - piece->lengths[piece->instruction_count - 1];
    plan.jump = interpreter_jump_of(piece, first->start.scope);
    uint32_t scope = first->start.scope->number;
    struct piece_summary summary = {scope,
                                    piece->ending < PIECE_INDIRECT_JUMP ? scope : LEAVES_SPECIALLY,
                                    {{1, piece->instruction_count}}};
    if (plans.draft.count > 1 || ledger.width > 1) {
        plan.segment_count = plans.draft.count;
        plan.segments = reallocate(NULL, plans.draft.count, sizeof(*first));
        memcpy(plan.segments, first, plans.draft.count * sizeof(*first));
        summary.enters = ENTERS_SPECIALLY;
        summary.leaves = LEAVES_SPECIALLY;
    }
    if (plans.simulation)
        plan_costs_for_stack(number, plan.segments ? NULL : first);
    plans.all.items[number] = plan;
    plans.summaries.items[number] = summary;
}

static void add_plan(const struct piece *piece)
{
    ARRAY_PUSH(&plans.all, (struct plan){0});
    ARRAY_PUSH(&plans.summaries, (struct piece_summary){0});
    ARRAY_PUSH(&plans.checked_in, loaded_module_at(piece->address) ? NEVER_STALE : 0);
    if (plans.simulation) {
        ARRAY_PUSH(&plans.runs, 0);
        ARRAY_PUSH(&plans.pieces, *piece);
        ARRAY_PUSH(&plans.accounts, NULL);
        ARRAY_PUSH(&plans.needs_stack, false);
        ARRAY_PUSH(&plans.costs_for_stack, (fixed_costs){0});
    }
    make_plan(piece, plans.all.count - 1);
}

/* Two questions serve a whole batch: for the first instructions, and for what they leave open. */
static void learn_scopes(const struct piece *pieces, size_t count)
{
    for (size_t index = 0; index < count; index++)
        scopes_want(pieces[index].address);
    scopes_learn();
    for (const struct piece *piece = pieces; piece < pieces + count; piece++) {
        if (scopes_find(piece->address).room >= piece->size)
            continue;
        uint64_t address = piece->address;
        for (size_t index = 0; index < piece->instruction_count; address += piece->lengths[index++])
            scopes_want(address);
    }
    scopes_learn();
}

static void settle(size_t number)
{
    struct account *account = plans.accounts.items[number];
    const struct piece *piece = &plans.pieces.items[number];
    uint64_t events[EVENT_COUNT] = {0}, runs = TAKE(plans.runs.items[number], 0);
    if (!account)
        return;
    for (size_t each = 0; each < piece->instruction_count; each++)
        add_events(piece, each, events);
    for (size_t event = EVENT_INSTRUCTIONS + 1; event < EVENT_COUNT; event++)
        account->own[event] += runs * events[event];
}

static void renew_if_stale(const struct piece *piece, size_t number)
{
    const struct plan *plan = &plans.all.items[number];
    struct spot now = scopes_find(piece->address);
    if (now.scope == plan->start.scope && now.is_entry == plan->start.is_entry &&
        now.takes_over_loop == plan->start.takes_over_loop)
        return;
    if (plans.simulation)
        settle(number);
    details_settle(number);
    shortcuts_forget();
    free(plan->segments);
    make_plan(piece, number);
}

static void check_generated_code(const struct stream_batch *batch)
{
    uint32_t generation = generated_scopes_generation();
    for (size_t index = 0; generation && index < batch->count; index++) {
        size_t number = batch->records[index].piece;
        if (plans.checked_in.items[number] < generation) {
            plans.checked_in.items[number] = generation;
            renew_if_stale(&batch->pieces[number], number);
        }
    }
}

struct plans plans_for(const struct stream_batch *batch)
{
    size_t known = plans.all.count;
    if (known < batch->piece_count)
        learn_scopes(batch->pieces + known, batch->piece_count - known);
    for (size_t index = known; index < batch->piece_count; index++)
        add_plan(&batch->pieces[index]);
    check_generated_code(batch);
    return (struct plans){plans.all.items,
                          plans.summaries.items,
                          plans.runs.items,
                          plans.accounts.items,
                          plans.has_evaluator ? plans.needs_stack.items : NULL,
                          plans.has_evaluator ? plans.costs_for_stack.items : NULL};
}

void plans_settle(void)
{
    for (size_t number = 0; number < plans.pieces.count; number++)
        settle(number);
}
