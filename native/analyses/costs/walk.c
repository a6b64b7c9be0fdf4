#include "analyses/costs/walk.h"

#include <sys/param.h>

#include "analyses/costs/fast_path.h"
#include "analyses/costs/python_calls.h"
#include "analyses/costs/shortcuts.h"
#include "analyses/costs/watched_calls.h"

struct walk {
    const struct stream_batch *batch;
    struct plans plans;
    struct stretches stretches;
    const struct incident *incident; /* The next. */
    uint64_t weight;
    owner_list *owners;
    size_t note;  /* The next. */
    size_t timed; /* The record whose block is `time`. */
    uint64_t time;
};

void walk_charge(uint64_t weight, size_t event, uint64_t count)
{
    call_stacks.running->top->edge->callee->own[event] += count;
    if (ledger.width > 1)
        ledger.clock[event] += count;
    else if (weight >> event & 1)
        ledger.clock[0] += count;
}

static void charge(const struct walk *walk, size_t event, uint64_t count)
{
    walk_charge(walk->weight, event, count);
}

static void note_owner(const struct walk *walk, size_t index, struct account *account)
{
    owner_list *owners = walk->owners;
    if (owners && (!owners->count || owners->items[owners->count - 1].account != account))
        ARRAY_PUSH(owners, (struct owner){index, account});
}

static void start_watched_call(struct walk *walk, size_t index, size_t instruction)
{
    if (!watched_calls_await_start())
        return;
    const struct stream_record *records = walk->batch->records;
    for (; walk->timed < index; walk->timed++)
        walk->time += records[walk->timed].ending != PIECE_GOES_ON;
    const struct piece *piece = &walk->batch->pieces[records[index].piece];
    uint64_t pc = piece->address;
    for (size_t before = 0; before < instruction; before++)
        pc += piece->lengths[before];
    bool starts_block = !instruction && (!index || records[index - 1].ending != PIECE_GOES_ON);
    watched_calls_start(walk->time, starts_block ? 0 : pc);
}

static void charge_segment(const struct walk *walk, size_t index, const struct segment *segment)
{
    for (size_t event = 0; event < (walk->incident ? EVENT_COUNT : 1); event++)
        charge(walk, event, segment->events[event]);
    for (const struct incident *each = walk->incident; each && each->record == index; each++)
        if (each->instruction >= segment->first &&
            each->instruction < segment->first + segment->count)
            charge(walk, 1 + each->cost, each->count);
}

static void run_segments(struct walk *walk, size_t index)
{
    const struct plan *plan = &walk->plans.all[walk->batch->records[index].piece];
    for (size_t part = 0; part < plan->segment_count; part++) {
        const struct segment *segment = &plan->segments[part];
        if (part) {
            transfers_follow(&(struct transfer){PIECE_GOES_ON, call_stacks.running->top->slot,
                                                segment[-1].start.place, .to = &segment->start});
            start_watched_call(walk, index, segment->first);
        }
        if (segment->start.scope->levels[0].marks & MARK_EVALUATOR)
            note_owner(walk, index, call_stacks.running->top->edge->callee);
        if (call_stack_counts(call_stacks.running))
            charge_segment(walk, index, segment);
    }
    while (walk->incident && walk->incident->record == index)
        walk->incident++;
}

static void take_back_runs(const struct walk *walk, size_t start, size_t end)
{
    uint64_t *runs = walk->plans.runs;
    const struct stream_record *records = walk->batch->records;
    for (size_t index = start; index < end; index++)
        runs[records[index].piece]--;
}

static bool needs_stack(const struct walk *walk, size_t index)
{
    return walk->plans.needs_stack && walk->plans.needs_stack[walk->batch->records[index].piece];
}

static fixed_costs costs_for_stack(const struct walk *walk, size_t start, size_t end)
{
    fixed_costs sum = {0};
    for (size_t index = start; index < end; index++)
        sum += walk->plans.costs_for_stack[walk->batch->records[index].piece];
    return sum;
}

/* The runs of the whole batch have been added beforehand, which takes no branches. */
static void simulate_stretch(struct walk *walk, size_t start, size_t end, bool counts)
{
    for (; walk->incident->record < end; walk->incident++)
        if (counts)
            charge(walk, 1 + walk->incident->cost, walk->incident->count);
    if (counts && needs_stack(walk, start)) {
        note_owner(walk, start, call_stacks.running->top->edge->callee);
        fixed_costs sum = costs_for_stack(walk, start, end);
        for (size_t kind = 0; kind < COUNT_OF(fixed_cost_kinds); kind++)
            charge(walk, 1 + fixed_cost_kinds[kind], sum[kind]);
    }
    if (!counts && call_stacks.is_selected)
        take_back_runs(walk, start, end);
}

static const struct scope *last_scope(const struct plan *plan)
{
    return plan->segments ? plan->segments[plan->segment_count - 1].start.scope : plan->start.scope;
}

/* How far the piece before this one moved the stack pointer, if it ends in an indirect jump. */
static uint64_t stack_shift_before(const struct stream_batch *batch, size_t index)
{
    const struct stream_record *next = &batch->records[index];
    if (batch->detail != STREAM_STRETCHES)
        return labs((long)(next->stack_pointer - next[-1].stack_pointer));
    const struct stream_stretch *before = (const struct stream_stretch *)next - 1;
    return labs((int32_t)((uint32_t)next->stack_pointer - before->jump_stack_pointer));
}

/* From the end of the record before this one. */
static struct transfer transfer_to(const struct walk *walk, size_t index, const struct spot *to)
{
    const struct stream_record *last = &walk->batch->records[index - 1];
    const struct piece *piece = &walk->batch->pieces[last->piece];
    struct transfer transfer = {last->ending, last[1].stack_pointer,
                                walk->plans.all[last->piece].last, to,
                                !stack_shift_before(walk->batch, index)};
    /* Such a call only finds its own address. */
    if (last->ending == PIECE_CALL && !to->is_entry &&
        stream_destination(walk->batch, index - 1) == piece->address + piece->size)
        transfer.kind = PIECE_JUMP;
    generated_calls_adjust(&transfer, walk->plans.all[last->piece].jump);
    return transfer;
}

static __attribute__((noinline)) void take_long_way(const struct walk *walk, size_t index)
{
    const struct stream_record *next = &walk->batch->records[index];
    struct step step = step_to(next);
    const struct plan *plan = &walk->plans.all[next[-1].piece];
    const struct scope *left = last_scope(plan);
    const struct shadow_frame *top = call_stacks.running->top;
    struct transfer transfer = transfer_to(walk, index, &walk->plans.all[next->piece].start);
    bool stays = left == transfer.to->scope;
    if (stays && kind_of(step) < PIECE_INDIRECT_JUMP)
        return;
    shortcuts_learn(step, &transfer, left, walk->plans.summaries[next->piece].enters);
    /* A longjmp may stay in its function too, but it loads the stack pointer. */
    if (stays && kind_of(step) == PIECE_INDIRECT_JUMP && top == call_stacks.running->top &&
        !plan->segments && plan->jump == JUMP_ORDINARY &&
        stack_shift_before(walk->batch, index) <= MOST_PUSHED)
        walk->plans.summaries[next[-1].piece].leaves = left->number;
}

static void leave_batch(const struct walk *walk)
{
    const struct stream_batch *batch = walk->batch;
    enum piece_ending kind = batch->records[batch->count - 1].ending;
    /* What lies after a system call may never run, and a handler's return goes elsewhere. */
    if (kind == PIECE_SYSCALL || kind == PIECE_OTHER)
        return;
    struct spot next = scopes_find(batch->next_pc);
    const struct plan *plan = &walk->plans.all[batch->records[batch->count - 1].piece];
    if (kind == PIECE_GOES_ON && next.scope == last_scope(plan) && !next.is_entry)
        return;
    interpreted_calls_name(&next);
    struct transfer transfer = transfer_to(walk, batch->count, &next);
    transfers_follow(&transfer);
}

static union progress end_of(const struct walk *walk, ptrdiff_t stretch)
{
    return stretch_end(&walk->stretches, stretch, !walk->stretches.ends);
}

static bool has_segments(const struct walk *walk, size_t index)
{
    return walk->plans.summaries[walk->batch->records[index].piece].enters == ENTERS_SPECIALLY;
}

static void charge_stretch(struct walk *walk, union progress start, union progress end)
{
    if (call_stacks.is_observed)
        start_watched_call(walk, start.records, 0);
    if (has_segments(walk, start.records)) {
        run_segments(walk, start.records);
        return;
    }
    bool counts = call_stack_counts(call_stacks.running);
    if (counts)
        charge(walk, EVENT_INSTRUCTIONS, end.instructions - start.instructions);
    if (walk->incident)
        simulate_stretch(walk, start.records, end.records, counts);
}

/* The next stretch, from this one on, that has more than instructions to charge; or the last. */
static ptrdiff_t next_stop(const struct walk *walk, ptrdiff_t stretch)
{
    const union progress *ends = walk->stretches.ends;
    ptrdiff_t last = walk->stretches.last;
    if (!walk->incident || walk->owners)
        return last;
    while (stretch < last && ends[stretch].records <= walk->incident->record &&
           !needs_stack(walk, ends[stretch - 1].records))
        stretch++;
    return stretch;
}

/* What the fast path has left of these stretches, where that moves no clock. */
static void charge_owners(const struct walk *walk, ptrdiff_t first, ptrdiff_t end)
{
    const union progress *ends = walk->stretches.ends;
    for (ptrdiff_t stretch = first; stretch < end && call_stacks.is_selected; stretch++) {
        if (!needs_stack(walk, ends[stretch - 1].records))
            continue;
        struct account *account = walk->stretches.owners[stretch]->callee;
        note_owner(walk, ends[stretch - 1].records, account);
        fixed_costs sum = costs_for_stack(walk, ends[stretch - 1].records, ends[stretch].records);
        for (size_t kind = 0; kind < COUNT_OF(fixed_cost_kinds); kind++)
            account->own[1 + fixed_cost_kinds[kind]] += sum[kind];
    }
}

/* Heeds the notes before a stretch, and gives the next stretch that has any. */
static ptrdiff_t heed_notes(struct walk *walk, ptrdiff_t stretch)
{
    const struct stream_batch *batch = walk->batch;
    for (; walk->note < batch->note_count; walk->note++) {
        const struct stream_note *note = &batch->notes[walk->note];
        ptrdiff_t noted =
            walk->stretches.noted ? walk->stretches.noted[walk->note] : note->record / 2;
        if (noted > stretch)
            return noted;
        python_calls_heed(note);
        if (note->record == batch->count)
            continue;
        /* Inlined frames have made way for Python's. */
        const struct stream_record *record = &batch->records[note->record];
        const struct spot *at = &walk->plans.all[record->piece].start;
        if (at->scope->depth > 1)
            transfers_follow(&(struct transfer){PIECE_GOES_ON, record->stack_pointer, .to = at});
    }
    return PTRDIFF_MAX;
}

static bool allows_fast_path(void)
{
    return !call_stacks.is_observed && !call_stacks.has_filter && ledger.width == 1;
}

bool walk_charges_by_piece(uint64_t weight)
{
    return allows_fast_path() && weight == 1 << EVENT_INSTRUCTIONS;
}

void walk_batch(const struct stream_batch *batch, struct plans plans,
                const struct incident *incidents, uint64_t weight, owner_list *owners)
{
    uint64_t *runs = call_stacks.is_selected ? plans.runs : NULL;
    struct walk walk = {.batch = batch,
                        .plans = plans,
                        .stretches = stretches_of(batch, plans.summaries, runs),
                        .incident = incidents,
                        .weight = weight,
                        .owners = owners,
                        .time = batch->time};
    bool is_fast = allows_fast_path();
    bool is_timed = weight >> EVENT_INSTRUCTIONS & 1;
    for (ptrdiff_t stretch = 0, stop = -1, noted = 0;;) {
        if (stretch == noted)
            noted = heed_notes(&walk, stretch);
        if (is_fast && stop < stretch)
            stop = next_stop(&walk, stretch);
        if (stretch < stop && !has_segments(&walk, end_of(&walk, stretch - 1).records)) {
            ptrdiff_t first = stretch;
            stretch =
                fast_path_run(&walk.stretches, plans.summaries, first, MIN(stop, noted), is_timed);
            if (owners && plans.needs_stack)
                charge_owners(&walk, first, stretch);
            if (stretch == noted)
                continue;
        }
        union progress end = end_of(&walk, stretch);
        charge_stretch(&walk, end_of(&walk, stretch - 1), end);
        if (stretch++ == walk.stretches.last)
            break;
        struct step step = step_to(&batch->records[end.records]);
        if (!stays_in_scope(plans.summaries, step) &&
            !shortcuts_take(step, STREAM_BY_PIECE(plans.summaries, step.to)->enters))
            take_long_way(&walk, end.records);
    }
    leave_batch(&walk);
    heed_notes(&walk, PTRDIFF_MAX);
}
