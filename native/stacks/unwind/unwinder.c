#include "stacks/unwind/unwinder.h"

#include <sys/ucontext.h>

#include "bbcount/guest/memory.h"
#include "stacks/unwind/fibers.h"
#include "stacks/unwind/generated_frames.h"
#include "stacks/unwind/landmarks.h"
#include "stacks/unwind/tableless.h"
#include "support/lasting.h"

struct unwinder {
    struct rule_book *book;
    struct pc_table *pcs;
    struct tableless *tableless;
};

struct unwinder *unwinder_new(void)
{
    static LASTING struct rule_book *book; /* Its rules hold wherever their files are loaded. */
    struct unwinder *unwinder = allocate(sizeof(*unwinder));
    unwinder->book = book = book ?: rule_book_new();
    unwinder->pcs = pc_table_new(unwinder->book);
    unwinder->tableless = tableless_new(unwinder->pcs, unwinder->book);
    return unwinder;
}

/* With the handler's return address popped, rsp points at the interrupted context. */
static enum step leave_signal_frame(struct registers *registers)
{
    static const int saved_as[] = {
        [GUEST_RAX] = REG_RAX, [GUEST_RCX] = REG_RCX, [GUEST_RDX] = REG_RDX, [GUEST_RBX] = REG_RBX,
        [GUEST_RSP] = REG_RSP, [GUEST_RBP] = REG_RBP, [GUEST_RSI] = REG_RSI, [GUEST_RDI] = REG_RDI,
        [GUEST_R8] = REG_R8,   [GUEST_R9] = REG_R9,   [GUEST_R10] = REG_R10, [GUEST_R11] = REG_R11,
        [GUEST_R12] = REG_R12, [GUEST_R13] = REG_R13, [GUEST_R14] = REG_R14, [GUEST_R15] = REG_R15,
        [GUEST_RIP] = REG_RIP,
    };
    gregset_t saved;
    if (!guest_read(registers->rsp + offsetof(ucontext_t, uc_mcontext.gregs), saved, sizeof(saved)))
        return STEP_FAILED;
    for (size_t which = 0; which < COUNT_OF(saved_as); which++)
        registers->all[which] = saved[saved_as[which]];
    return STEP_TO_CALLER;
}

static enum step leave_landing_frame(struct unwinder *unwinder, const struct pc_info *info,
                                     struct unwind_cursor *cursor)
{
    uint64_t frame_start = cursor->registers.rsp;
    enum step step = rule_unwind(unwinder->book, info->rule, &cursor->registers);
    if (info->landing == LANDING_JUMPING) {
        cursor->is_return = false;
        return step;
    }
    cursor->has_lost_registers = true;
    if (step != STEP_TO_CALLER || info->landing == LANDING_LEAVING)
        return STEP_FAILED;
    return landing_recover_caller(frame_start, &cursor->registers) ? step : STEP_FAILED;
}

static enum step leave_frame(struct unwinder *unwinder, const struct pc_info *info,
                             struct unwind_cursor *cursor)
{
    bool is_return = cursor->is_return;
    cursor->is_return = !info->frame.delivers_signal;
    if (info->is_outermost)
        return STEP_OUTERMOST;
    if (info->frame.delivers_signal)
        return leave_signal_frame(&cursor->registers);
    if (info->go.role) {
        cursor->is_return = is_return;
        return go_rule_apply(&info->go, &cursor->go, &cursor->registers, &cursor->is_return);
    }
    if (info->landing != LANDING_NONE)
        return leave_landing_frame(unwinder, info, cursor);
    if (info->rule)
        return rule_unwind(unwinder->book, info->rule, &cursor->registers);
    if (!is_return && info->frame.module && fiber_finish_switch(&cursor->registers))
        return STEP_TO_CALLER;
    return tableless_step(unwinder->tableless, &cursor->registers, is_return);
}

/* Brent's method: the mark moves on each time the depth has doubled. */
static bool has_come_round(struct unwind_cursor *cursor, size_t depth)
{
    const struct registers *registers = &cursor->registers;
    if (depth && registers->rip == cursor->marked_rip && registers->rsp == cursor->marked_rsp)
        return true;
    if ((depth & (depth - 1)) == 0) {
        cursor->marked_rip = registers->rip;
        cursor->marked_rsp = registers->rsp;
    }
    return false;
}

static struct shortcut shortcut_of(const struct pc_info *info)
{
    if (info->is_code && info->is_outermost)
        return (struct shortcut){.kind = SHORTCUT_OUTERMOST};
    if (!info->rule || info->frame.delivers_signal || info->landing != LANDING_NONE)
        return (struct shortcut){.kind = SHORTCUT_NONE};
    return rule_shortcut(info->rule);
}

/* Returns false, as `unwind_step` then does. */
static bool end_with(enum truncation truncation, const struct unwind_cursor *cursor,
                     struct raw_stack *stack)
{
    if (truncation != TRUNCATION_NONE && is_in_inline_clone(cursor->outermost_rip))
        truncation = TRUNCATION_NONE;
    if (truncation == TRUNCATION_BAD_STACK && cursor->has_lost_registers)
        truncation = TRUNCATION_LANDING;
    stack->truncation = truncation;
    return false;
}

void unwind_begin(struct unwinder *unwinder, struct raw_stack *stack)
{
    pc_table_refresh(unwinder->pcs);
    stack->frames.count = stack->positions.count = 0;
}

bool unwind_step(struct unwinder *unwinder, struct unwind_cursor *cursor, struct raw_stack *stack)
{
    const struct registers *registers = &cursor->registers;
    if (has_come_round(cursor, stack->frames.count))
        return end_with(TRUNCATION_BAD_STACK, cursor, stack);
    struct pc_info info = pc_table_find(unwinder->pcs, registers->rip, cursor->is_return);
    if (cursor->is_return && !info.is_code)
        return end_with(fiber_has_ended(registers) ? TRUNCATION_NONE : TRUNCATION_BAD_RETURN,
                        cursor, stack);
    ARRAY_PUSH(&stack->frames, info.frame);
    cursor->outermost_rip = registers->rip;
    if (stack->wants_positions)
        ARRAY_PUSH(&stack->positions,
                   (struct frame_position){registers->rip - cursor->is_return, registers->rsp});
    if (info.is_code && !info.frame.module && !info.frame.delivers_signal)
        name_generated_frame(unwinder->pcs, registers, cursor->is_return, stack);

    uint64_t frame_start = registers->rsp;
    cursor->has_left_go_frame = cursor->is_return && go_rule_is_plain(&info.go);
    enum step step = leave_frame(unwinder, &info, cursor);
    bool is_plain =
        info.go.role ? cursor->has_left_go_frame : shortcut_of(&info).kind != SHORTCUT_NONE;
    cursor->has_met_odd_frame |= !is_plain || !info.frame.module || registers->rsp <= frame_start;
    if (step == STEP_TO_CALLER)
        return true;
    if (step == STEP_OUTERMOST)
        return end_with(TRUNCATION_NONE, cursor, stack);
    bool has_table = info.rule || info.go.role || info.frame.delivers_signal;
    return end_with(has_table ? TRUNCATION_BAD_STACK : TRUNCATION_NO_TABLE, cursor, stack);
}

bool unwind_is_same_place(const struct unwind_cursor *one, const struct unwind_cursor *other)
{
    const struct registers *a = &one->registers, *b = &other->registers;
    if (a->rsp != b->rsp || a->rip != b->rip || a->rbp != b->rbp || a->fs_base != b->fs_base ||
        !one->is_return || !other->is_return ||
        one->has_lost_registers != other->has_lost_registers ||
        !go_walk_is_same(&one->go, &other->go))
        return false;
    /* Go keeps no other register across a call. */
    return (one->has_left_go_frame && other->has_left_go_frame) ||
           (a->rbx == b->rbx && a->r12 == b->r12 && a->r13 == b->r13 && a->r14 == b->r14 &&
            a->r15 == b->r15);
}

void unwind(struct unwinder *unwinder, const struct registers *registers, struct raw_stack *stack)
{
    struct unwind_cursor cursor = {.registers = *registers};
    unwind_begin(unwinder, stack);
    while (unwind_step(unwinder, &cursor, stack))
        continue;
}

uint64_t unwind_return_address(struct unwinder *unwinder, const struct registers *registers)
{
    struct unwind_cursor cursor = {.registers = *registers};
    pc_table_refresh(unwinder->pcs);
    struct pc_info info = pc_table_find(unwinder->pcs, registers->rip, false);
    return leave_frame(unwinder, &info, &cursor) == STEP_TO_CALLER ? cursor.registers.rip : 0;
}

struct shortcut unwinder_shortcut(struct unwinder *unwinder, uint64_t pc, bool is_return,
                                  struct frame *frame)
{
    pc_table_refresh(unwinder->pcs);
    struct pc_info info = pc_table_find(unwinder->pcs, pc, is_return);
    *frame = info.frame;
    return shortcut_of(&info);
}

struct function_part unwinder_part(struct unwinder *unwinder, uint64_t address)
{
    return pc_table_part(unwinder->pcs, address);
}

uint32_t unwinder_label(struct unwinder *unwinder, const char *label)
{
    return pc_table_label(unwinder->pcs, label);
}

size_t unwinder_module_count(const struct unwinder *unwinder)
{
    return pc_table_module_count(unwinder->pcs);
}

const struct module_identity *unwinder_module(const struct unwinder *unwinder, uint32_t module)
{
    return pc_table_module(unwinder->pcs, module);
}
