#include "analyses/costs/shortcuts.h"

#include "support/lasting.h"

#define FEWEST (1 << 10)
#define MOST (1 << 18)
/* The table doubles when this share of it has been stored, into free places or over others. */
#define ROOM_PER_STORE 4

LASTING struct shortcuts shortcuts;
static LASTING size_t stores;

static size_t capacity_of(struct shortcuts some)
{
    return some.last_offset / sizeof(struct shortcut) + 1;
}

static struct shortcuts replace_table(size_t capacity)
{
    struct shortcuts old = shortcuts;
    shortcuts.last_offset = (capacity - 1) * sizeof(struct shortcut);
    shortcuts.table = allocate(capacity * sizeof(struct shortcut));
    return old;
}

void shortcuts_forget(void)
{
    free(replace_table(FEWEST).table);
    stores = 0;
}

static void store(struct shortcut shortcut)
{
    stores += !shortcut_find(shortcuts, shortcut.from, shortcut.to);
    if (stores > capacity_of(shortcuts) / ROOM_PER_STORE && capacity_of(shortcuts) < MOST) {
        struct shortcuts old = replace_table(2 * capacity_of(shortcuts));
        for (const struct shortcut *each = old.table; each < old.table + capacity_of(old); each++)
            if (each->edge)
                *shortcut_for(shortcuts, each->from, each->to) = *each;
        free(old.table);
    }
    *shortcut_for(shortcuts, shortcut.from, shortcut.to) = shortcut;
}

void shortcuts_learn(struct step step, const struct transfer *transfer, const struct scope *scope,
                     uint32_t enters)
{
    struct call_stack *stack = call_stacks.running;
    const struct scope *entered = transfer->to->scope;
    const struct shadow_frame before = *stack->top;
    size_t depth = stack->top - stack->frames;
    uint64_t from = shortcut_source(step, stack->top);
    bool is_repeatable = is_plain(step, stack->top) && transfer->kind == kind_of(step) &&
                         (is_call(step) || before.function != entered->function);
    transfers_follow(transfer);
    if (!is_repeatable || entered->depth > 1 || call_stacks.running != stack)
        return;

    bool replaces = !is_call(step) && before.flags & FRAME_STUB;
    struct shadow_frame *top = stack->top;
    if (top != stack->frames + depth + !replaces || top->slot != step.stack_pointer)
        return;
    top->caller_scope = is_call(step) ? scope->number : before.caller_scope;
    if ((is_call(step) || transfer->to->is_entry) && !(top->flags & MARK_HIDDEN))
        store((struct shortcut){
            .from = from,
            .edge = top->edge,
            .to = shortcut_target(step, enters),
            .function = entered->function,
            .flags = entered->levels[0].marks | (top->flags & FRAME_STUB),
            .caller_scope = top->caller_scope,
        });
}

bool shortcuts_take(struct step step, uint32_t scope)
{
    struct call_stack *stack = call_stacks.running;
    const struct shadow_frame *top = stack->top;
    if (kind_of(step) == PIECE_RETURN) {
        uint64_t slot = top->slot;
        if (!returns_to(step, slot, top->caller_scope, scope))
            return false;
        while (stack->top->slot == slot)
            call_stack_pop(stack);
        return true;
    }
    const struct shortcut *shortcut =
        shortcut_find(shortcuts, shortcut_source(step, top), shortcut_target(step, scope));
    if (!shortcut || !is_plain(step, top))
        return false;
    uint32_t caller_scope = shortcut->caller_scope;
    if (!is_call(step)) {
        if (may_jump_back(top, shortcut))
            return false;
        caller_scope = top->caller_scope;
        if (top->flags & FRAME_STUB)
            call_stack_pop(stack);
    }
    call_stack_push(stack, shortcut->edge, step.stack_pointer, shortcut->function, shortcut->flags,
                    true);
    stack->top->caller_scope = caller_scope;
    return true;
}
