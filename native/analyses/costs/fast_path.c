#include "analyses/costs/fast_path.h"

#include "analyses/costs/shortcuts.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

struct runner {
    struct stretches stretches;
    const struct piece_summary *summaries;
    ptrdiff_t index, stop; /* The stretch with that index is about to be left. */
    struct shadow_frame *top;
    const struct shadow_frame *last_frame; /* That there is room for. */
    uint64_t charged;                      /* The batch's instructions that have an owner. */
    uint64_t clock_base;
    bool counts, is_timed, are_given; /* Constants. */
};

ALWAYS_INLINE struct step step_after(const struct runner *runner, ptrdiff_t index)
{
    return step_to(stretch_next(&runner->stretches, index, runner->are_given));
}

ALWAYS_INLINE uint64_t clock_of(const struct runner *runner)
{
    return runner->clock_base + (runner->is_timed ? runner->charged : 0);
}

/* For the instructions up to the end of the stretch. Says how many they were. */
ALWAYS_INLINE uint64_t charge(struct runner *runner, struct edge *edge)
{
    uint64_t end = stretch_end(&runner->stretches, runner->index, runner->are_given).instructions;
    uint64_t length = end - TAKE(runner->charged, end);
    if (runner->counts)
        edge->own += length;
    if (!runner->are_given)
        runner->stretches.owners[runner->index] = edge;
    return length;
}

/* For a call that lasted just the next stretch. */
ALWAYS_INLINE void pass_through(struct runner *runner, struct edge *edge)
{
    runner->index++;
    uint64_t length = charge(runner, edge);
    edge->calls += runner->counts;
    if (!runner->is_timed)
        return;
    ledger_touch(edge);
    if (!edge->callee->outermost_edge)
        edge->outermost[0] += length;
    else if (!ledger_is_open(edge))
        edge->nested += length;
}

ALWAYS_INLINE void push(struct runner *runner, const struct shortcut *shortcut, uint64_t slot,
                        uint32_t caller_scope)
{
    uint64_t clock = clock_of(runner);
    struct edge *edge = shortcut->edge;
    runner->top =
        push_frame(runner->top, edge, slot, shortcut->function, shortcut->flags, &clock, 1);
    runner->top->caller_scope = caller_scope;
    edge->calls += runner->counts;
}

ALWAYS_INLINE void pop(struct runner *runner)
{
    uint64_t clock = clock_of(runner);
    runner->top = pop_frame(runner->top, &clock, 1);
}

ALWAYS_INLINE bool take_return(struct runner *runner, struct step step)
{
    uint64_t slot = runner->top->slot;
    if (!returns_to(step, slot, runner->top->caller_scope, runner->summaries[step.to].enters))
        return false;
    charge(runner, runner->top->edge);
    do
        pop(runner);
    while (runner->top->slot == slot);
    return true;
}

ALWAYS_INLINE bool take_call(struct runner *runner, struct step step)
{
    const struct shortcut *shortcut = shortcut_find(step.from + 1, step.to);
    if (!shortcut)
        shortcut = shortcut_find(shortcut_source(step, runner->top), step.to);
    if (!shortcut || !is_plain(step, runner->top) || runner->top == runner->last_frame)
        return false;
    charge(runner, runner->top->edge);
    uint64_t slot = step.stack_pointer;
    uint32_t caller_scope = shortcut->caller_scope;
    while (runner->index + 1 != runner->stop) {
        struct step next = step_after(runner, runner->index + 1);
        if (next.kind == PIECE_RETURN) {
            if (!returns_to(next, slot, caller_scope, runner->summaries[next.to].enters))
                break;
            pass_through(runner, shortcut->edge);
            return true;
        }
        if (!(shortcut->flags & FRAME_STUB) || is_call(next.kind) || next.stack_pointer != slot)
            break;
        const struct shortcut *onward = shortcut_find((uint64_t)shortcut->edge, next.to);
        if (!onward)
            break;
        pass_through(runner, shortcut->edge);
        shortcut = onward;
    }
    push(runner, shortcut, slot, caller_scope);
    return true;
}

ALWAYS_INLINE bool take_jump(struct runner *runner, struct step step)
{
    if (stays_in_scope(runner->summaries, step)) {
        if (!runner->are_given)
            charge(runner, runner->top->edge);
        return true;
    }
    const struct shadow_frame *top = runner->top;
    const struct shortcut *shortcut = shortcut_find(shortcut_source(step, top), step.to);
    if (!shortcut || !is_plain(step, top) || top == runner->last_frame ||
        may_jump_back(top, shortcut))
        return false;
    charge(runner, top->edge);
    uint32_t caller_scope = top->caller_scope;
    if (top->flags & FRAME_STUB)
        pop(runner);
    push(runner, shortcut, step.stack_pointer, caller_scope);
    return true;
}

ALWAYS_INLINE ptrdiff_t run(struct runner runner, bool counts, bool is_timed, bool are_given)
{
    runner.counts = counts;
    runner.is_timed = is_timed;
    runner.are_given = are_given;
    runner.charged = stretch_end(&runner.stretches, runner.index - 1, are_given).instructions;
    runner.clock_base = ledger.clock[0] - (is_timed ? runner.charged : 0);
    for (; runner.index != runner.stop; runner.index++) {
        struct step step = step_after(&runner, runner.index);
        if (!(step.kind == PIECE_RETURN ? take_return(&runner, step)
              : is_call(step.kind)      ? take_call(&runner, step)
                                        : take_jump(&runner, step)))
            break;
    }
    runner.index--;
    if (are_given) /* The last few may have stayed in their scope. */
        charge(&runner, runner.top->edge);
    ledger.clock[0] = clock_of(&runner);
    call_stacks.running->top = runner.top;
    return runner.index + 1;
}

ptrdiff_t fast_path_run(const struct stretches *stretches, const struct piece_summary *summaries,
                        ptrdiff_t index, ptrdiff_t stop, bool is_timed)
{
    const struct call_stack *stack = call_stacks.running;
    struct runner runner = {*stretches, summaries,  index,
                            stop,       stack->top, .last_frame = stack->limit - 1};
    bool are_given = !stretches->ends;
    if (!call_stacks.is_selected || !is_timed)
        return run(runner, call_stacks.is_selected, false, are_given);
    return are_given ? run(runner, true, true, true) : run(runner, true, true, false);
}
