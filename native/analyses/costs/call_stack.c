#include "analyses/costs/call_stack.h"

#include "analyses/costs/guesses.h"
#include "analyses/costs/tree.h"
#include "analyses/costs/watched_calls.h"

#define FIRST_CAPACITY 8

struct call_stacks call_stacks;

size_t call_stacks_from(uint64_t base)
{
    size_t low = 0, high = call_stacks.all.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (call_stacks.all.items[middle]->base < base)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void call_stack_free(struct call_stack *stack)
{
    if (stack == call_stacks.running)
        call_stacks_run(NULL);
    watched_calls_close(stack, 0);
    guesses_hand_over(stack, true);
    struct call_stack **slot = &call_stacks.all.items[call_stacks_from(stack->base)];
    while (*slot != stack)
        slot++;
    struct call_stack **end = call_stacks.all.items + --call_stacks.all.count;
    memmove((void *)slot, (void *)(slot + 1), (end - slot) * sizeof(struct call_stack *));
    ARRAY_FREE(&stack->watched);
    free(stack->frames);
    free(stack);
}

struct call_stack *call_stack_new(uint64_t base, int32_t tid)
{
    if (!tid)
        guesses_refuse();
    size_t index = call_stacks_from(base);
    struct call_stack *old = index < call_stacks.all.count ? call_stacks.all.items[index] : NULL;
    if (old && old->base == base && !old->users)
        call_stack_free(old);

    struct call_stack *stack = allocate(sizeof(*stack));
    stack->top = stack->frames = allocate(FIRST_CAPACITY * sizeof(*stack->frames));
    stack->limit = stack->frames + FIRST_CAPACITY;
    stack->base = base;
    stack->tid = tid;
    struct account *nobody = ledger_account(ROW_NONE);
    *stack->top = (struct shadow_frame){
        .slot = UINT64_MAX,
        .edge = ledger_edge(nobody, nobody, (struct edge_ends){{0}, {0}}),
        .flags = call_stacks.has_focus ? 0 : MARK_FOCUSED,
    };

    ARRAY_RESERVE(&call_stacks.all, call_stacks.all.count + 1);
    struct call_stack **slot = &call_stacks.all.items[index];
    memmove((void *)(slot + 1), (void *)slot,
            (call_stacks.all.count++ - index) * sizeof(struct call_stack *));
    *slot = stack;
    return stack;
}

static void grow(struct call_stack *stack)
{
    size_t depth = stack->top - stack->frames, capacity = 2 * (stack->limit - stack->frames);
    ASSERT(capacity <= UINT32_MAX);
    stack->frames = reallocate(stack->frames, capacity, sizeof(*stack->frames));
    stack->top = stack->frames + depth;
    stack->limit = stack->frames + capacity;
}

#define FOR_EACH_HOLDER(frame, stack)                                            \
    for (const struct shadow_frame *frame = (stack)->top - (stack)->top->holder; \
         frame != (stack)->frames; frame -= 1 + frame[-1].holder)

void call_stacks_run(struct call_stack *stack)
{
    struct call_stack *old = TAKE(call_stacks.running, stack);
    if (old == stack)
        return;
    if (old) {
        tree_charge(old->top->node);
        FOR_EACH_HOLDER(frame, old)
            ledger_close(frame->edge, frame->flags & FRAME_OUTERMOST, ledger.clock, ledger.width);
        if (old->guess)
            guesses_pause(old);
        old->left_at = ++call_stacks.switches;
        old->time_away -= ledger.clock[0];
    }
    if (stack) {
        FOR_EACH_HOLDER(frame, stack)
            ledger_open(frame->edge, frame->flags & FRAME_OUTERMOST, ledger.clock, ledger.width);
        stack->time_away += ledger.clock[0];
    }
}

void call_stacks_switch(struct call_stack *stack)
{
    guesses_refuse();
    call_stacks.running->users--;
    stack->users++;
    call_stacks_run(stack);
}

void call_stack_push(struct call_stack *stack, struct edge *edge, uint64_t slot, uint32_t function,
                     uint32_t flags, bool is_call)
{
    if (stack->top + 1 == stack->limit)
        grow(stack);
    struct shadow_frame *top =
        push_frame(stack->top, edge, slot, function, flags, ledger.clock, ledger.width);
    top->node = top[-1].node;
    top->caller_scope = 0;
    stack->top = top;
    bool counts_as_call = is_call && call_stack_counts(stack);
    edge->calls += counts_as_call;
    if (!call_stacks.is_observed)
        return;
    tree_enter(top, counts_as_call);
    if (is_call && top->flags & MARK_WATCHED)
        watched_calls_open(stack, false);
}

void call_stack_pop(struct call_stack *stack)
{
    if (stack->top == stack->frames + stack->guessed)
        guesses_lose_frame(stack);
    if (call_stacks.is_observed) {
        tree_charge(stack->top->node);
        watched_calls_close(stack, stack->top - stack->frames);
    }
    stack->top = pop_frame(stack->top, ledger.clock, ledger.width);
}
