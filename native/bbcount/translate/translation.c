#include "bbcount/translate/translation.h"

#include "bbcount/translate/context.h"
#include "bbcount/translate/emit.h"
#include "bbcount/translate/machine.h"
#include "bbcount/translate/outline.h"
#include "support/map.h"
#include "support/memory.h"

#define BIT(reg) (1U << (reg))
#define MODRM_REG 0x38
#define REX_X_AND_B 0x03

/* The instructions of one fragment. */
struct run_of_code {
    struct fetch fetch;
    struct outline instructions[FRAGMENT_INSTRUCTIONS];
    size_t count;
};

/* The translation being made, and the guest's state at its end. */
struct translator {
    struct translation *out;
    const struct fetch *fetch;
    struct mark now;
};

static struct map breakpoints;

void translation_set_breakpoint(uint64_t address, bool enabled)
{
    if (enabled)
        map_put(&breakpoints, address, true);
    else
        map_remove(&breakpoints, address);
}

bool translation_has_breakpoint(uint64_t address)
{
    return map_get(&breakpoints, address);
}

static bool is_linked(const struct translator *translator)
{
    return translator->now.at.pace == PACE_LINKED;
}

/* Comes before each instruction that can fault. */
static void mark(struct translator *translator)
{
    struct translation *out = translator->out;
    ASSERT(out->mark_count < COUNT_OF(out->marks));
    translator->now.offset = out->size;
    out->marks[out->mark_count++] = translator->now;
}

static void borrow(struct translator *translator, enum guest_register reg)
{
    if (!(translator->now.spilled & BIT(reg)))
        emit_spill(translator->out, reg);
    translator->now.spilled |= BIT(reg);
}

static void give_back(struct translator *translator, enum guest_register reg)
{
    if (translator->now.spilled & BIT(reg))
        emit_unspill(translator->out, reg);
    translator->now.spilled &= ~BIT(reg);
}

static void give_back_all(struct translator *translator)
{
    while (translator->now.spilled)
        give_back(translator, __builtin_ctz(translator->now.spilled));
}

/* Makes the jump just emitted an exit. */
static struct translated_exit *add_exit(struct translator *translator, enum exit_kind kind,
                                        struct entry to)
{
    struct translation *out = translator->out;
    ASSERT(out->exit_count < COUNT_OF(out->exits));
    out->exits[out->exit_count] =
        (struct translated_exit){kind, to, out->size, translator->now.spilled, false};
    return &out->exits[out->exit_count++];
}

static void leave(struct translator *translator, enum exit_kind kind, struct entry to)
{
    emit_jump(translator->out);
    add_exit(translator, kind, to);
}

static struct entry next_block(const struct translator *translator, uint64_t pc)
{
    struct entry here = translator->now.at;
    return (struct entry){.pc = pc, .debt = here.debt + 1, .pace = here.pace};
}

static uint64_t counter_address(const struct translator *translator)
{
    return (uint64_t)&MACHINE->counters[translator->out->request.counter];
}

static void pay_with_flags(struct translator *translator, int blocks)
{
    emit_subtract(translator->out, counter_address(translator), blocks);
    translator->now.at.debt -= blocks;
    if (blocks > 0) {
        emit_branch(translator->out, CONDITION_SIGN);
        add_exit(translator, EXIT_COUNTER, translator->now.at);
    }
}

static void pay_without_flags(struct translator *translator, int blocks)
{
    struct translation *out = translator->out;
    borrow(translator, GUEST_RCX);
    emit_load_rcx(out, counter_address(translator), sizeof(union counter));
    emit_decrease_ecx(out, blocks);
    emit_store_ecx(out, counter_address(translator));
    EMIT(out, 0x0f, 0xc9);       /* bswap ecx */
    EMIT(out, 0x0f, 0xb6, 0xc9); /* movzx ecx, cl */
    emit_jump_unless_rcx_zero(out);
    translator->now.at.debt -= blocks;
    add_exit(translator, EXIT_COUNTER, translator->now.at);
}

size_t translation_chain_end(uint64_t pc)
{
    return fits_signed_32(-pc) ? 14 : 21;
}

static void check_indirect_target(struct translator *translator)
{
    struct translation *out = translator->out;
    uint64_t pc = out->request.entry.pc;
    if (fits_signed_32(-pc)) {
        EMIT(out, 0x49, 0x8d, 0x8b); /* lea rcx, [r11 + disp32] */
        emit_u32(out, -pc);
    } else {
        emit_load_constant(out, GUEST_RCX, -pc);
        EMIT(out, 0x4a, 0x8d, 0x0c, 0x19); /* lea rcx, [rcx + r11] */
    }
    emit_jump_unless_rcx_zero(out);
    ASSERT(out->size == translation_chain_end(pc));
    translator->now.at.pace = PACE_LINKED;
    translator->now.spilled = BIT(GUEST_RCX) | BIT(GUEST_R11);
}

static void check_guest_bytes(struct translator *translator)
{
    const struct fetch *fetch = translator->fetch;
    struct translation *out = translator->out;
    borrow(translator, GUEST_RCX);
    mark(translator);
    size_t stale_jump_end = 0;
    for (size_t done = 0; done < out->guest_size;) {
        size_t left = out->guest_size - done;
        size_t size = left >= 4 ? 4 : left >= 2 ? 2 : 1;
        uint32_t expected = 0;
        for (size_t i = 0; i < size; i++)
            expected |= (uint32_t)fetch->bytes[done + i] << 8 * i;
        emit_load_rcx(out, fetch->pc + done, size);
        emit_decrease_ecx(out, expected);
        emit_jump_unless_rcx_zero(out);
        if (done == 0) {
            add_exit(translator, EXIT_STALE, translator->now.at);
            stale_jump_end = out->size;
        } else {
            /* Later mismatches go by way of the first one's jump. */
            emit_patch(out, out->size - sizeof(uint32_t), stale_jump_end - JUMP_BYTES - out->size);
        }
        done += size;
    }
}

/* For the rare cases in which an outline is not enough. */
static const struct instruction *examine(const struct fetch *fetch, const struct outline *outline)
{
    static struct instruction instruction;
    context_use_engine();
    return instruction_decode(fetch, outline->pc, &instruction) == DECODED ? &instruction : NULL;
}

static void copy_instruction(struct translator *translator, const struct outline *instruction)
{
    struct translation *out = translator->out;
    bool far = instruction->rip_relative && !is_near_cache(instruction->target);
    /* The table outlines some invalid instructions too, which fault whatever their operand. */
    const struct instruction *whole = far ? examine(translator->fetch, instruction) : NULL;
    enum guest_register base = whole ? instruction_free_base(whole) : 0;
    if (whole) {
        borrow(translator, base);
        emit_load_constant(out, base, instruction->next_pc);
    }
    mark(translator);
    size_t modrm = out->size + instruction->modrm_offset;
    emit_fetched(out, instruction->bytes, instruction->length);
    /* A borrowed register stands in for rip: [rip + disp32] becomes [reg + disp32]. */
    if (whole)
        out->code[modrm] = 2 << 6 | (out->code[modrm] & MODRM_REG) | (base & 7);
    else if (instruction->rip_relative)
        emit_patch(out, modrm + 1, instruction->target - emit_address(out));
    give_back_all(translator);
}

/* The guest's stack holds guest addresses only, so unwinders and exceptions work. */
static void push_return_address(struct translator *translator, const struct outline *call)
{
    struct translation *out = translator->out;
    if (fits_signed_32(call->next_pc)) {
        mark(translator);
        EMIT(out, 0x68); /* push imm32 */
        emit_u32(out, call->next_pc);
    } else {
        borrow(translator, GUEST_RCX);
        emit_load_constant(out, GUEST_RCX, call->next_pc);
        mark(translator);
        EMIT(out, 0x51); /* push rcx */
    }
    translator->now.stack_shift = -8;
}

/* Turns the operand of an indirect jmp or call into that of a load into r11. */
static void load_target(struct translator *translator, const struct outline *branch)
{
    struct translation *out = translator->out;
    bool far = branch->rip_relative && !is_near_cache(branch->target);
    if (far)
        emit_load_constant(out, GUEST_R11, branch->target);
    mark(translator);
    if (branch->segment)
        EMIT(out, branch->segment);
    if (branch->short_address)
        EMIT(out, 0x67); /* addr32 */
    if (far) {
        EMIT(out, 0x4d, 0x8b, 0x1b); /* mov r11, [r11] */
        return;
    }
    uint8_t modrm = (branch->bytes[branch->modrm_offset] & ~MODRM_REG) | (GUEST_R11 & 7) << 3;
    EMIT(out, 0x4c | (branch->rex & REX_X_AND_B), 0x8b, modrm); /* mov r11, r/m64 */
    size_t rest = branch->modrm_offset + 1;
    if (branch->rip_relative)
        emit_u32(out, branch->target - (emit_address(out) + sizeof(uint32_t)));
    else
        emit_fetched(out, branch->bytes + rest, branch->length - rest);
}

static void pop_target(struct translator *translator, const struct outline *ret)
{
    uint32_t released = ret->released;
    mark(translator);
    EMIT(translator->out, 0x41, 0x5b); /* pop r11 */
    if (released) {
        EMIT(translator->out, 0x48, 0x8d, 0xa4, 0x24); /* lea rsp, [rsp + disp32] */
        emit_u32(translator->out, released);
    }
    translator->now.stack_shift = (int32_t)(8 + released);
}

/* Each site has a jump of its own, so the processor predicts each from its own history. */
static void translate_indirect(struct translator *translator, const struct outline *branch)
{
    struct translation *out = translator->out;
    if (branch->kind != INSTRUCTION_RETURN)
        give_back_all(translator);
    borrow(translator, GUEST_R11);
    if (branch->kind == INSTRUCTION_RETURN)
        pop_target(translator, branch);
    else
        load_target(translator, branch);
    if (branch->kind == INSTRUCTION_INDIRECT_CALL)
        push_return_address(translator, branch);
    borrow(translator, GUEST_RCX);

    /* A target that is not canonical faults at the branch, which the dispatcher must then find. */
    mark(translator);
    union branch_source source = {.offset = emit_address(out) - CODE_START, .debt = out->debt_left};
    emit_store_constant(out, (uint64_t)&MACHINE->source, source.word);
    if (is_linked(translator)) {
        EMIT(out, 0x41, 0x0f, 0xb7, 0xcb); /* movzx ecx, r11w */
        EMIT(out, 0xff, 0x24, 0xcd);       /* jmp [rcx*8 + disp32] */
        emit_u32(out, BRANCH_TABLE + out->debt_left * sizeof(uint64_t));
    } else {
        leave(translator, EXIT_MISS, translator->now.at);
    }
}

static void translate_direct(struct translator *translator, const struct outline *branch)
{
    struct translation *out = translator->out;
    if (branch->kind == INSTRUCTION_CALL)
        push_return_address(translator, branch);
    give_back_all(translator);
    struct entry taken = next_block(translator, branch->target);
    struct entry not_taken = next_block(translator, branch->next_pc);
    if (branch->kind == INSTRUCTION_BRANCH) {
        emit_branch(out, branch->opcode & 0xf);
        add_exit(translator, EXIT_DIRECT, taken)->conditional = true;
        leave(translator, EXIT_DIRECT, not_taken);
        return;
    }
    if (branch->kind == INSTRUCTION_COUNTED_BRANCH) {
        /* These reach only 8 bits far: over the jump that follows. */
        emit_fetched(out, branch->bytes, branch->length - 1);
        EMIT(out, JUMP_BYTES);
        leave(translator, EXIT_DIRECT, not_taken);
    }
    leave(translator, EXIT_DIRECT, taken);
}

static enum exit_kind exit_kind_after(const struct outline *last)
{
    if (last->kind == INSTRUCTION_PLAIN)
        return EXIT_DIRECT;
    return last->kind == INSTRUCTION_SYSCALL && last->length == SYSCALL_BYTES ? EXIT_SYSCALL
                                                                              : EXIT_ENGINE;
}

/* How many blocks the fragment should pay for. */
static int amount_due(const struct translator *translator, const struct outline *last)
{
    const struct request *request = &translator->out->request;
    int debt = translator->now.at.debt;
    if (!is_linked(translator) || !is_rewritten_transfer(last))
        return 0;
    return debt + 1 - (is_indirect_transfer(last) ? request->indirect_debt : request->direct_debt);
}

static void translate_instructions(struct translator *translator, const struct run_of_code *code)
{
    const struct outline *last = &code->instructions[code->count - 1];
    int due = amount_due(translator, last);
    for (const struct outline *instruction = code->instructions; instruction <= last;
         instruction++) {
        if (instruction->kind != INSTRUCTION_PLAIN)
            break;
        give_back_all(translator);
        if (due && instruction->sets_flags)
            pay_with_flags(translator, TAKE(due, 0));
        copy_instruction(translator, instruction);
        translator->now.at.pc = instruction->next_pc;
        translator->now.at.inside_block = true;
    }
    if (is_rewritten_transfer(last) && translator->now.at.debt == MAX_DEBT)
        pay_without_flags(translator, MAX_DEBT + 1);
    translator->out->debt_left = translator->now.at.debt + is_rewritten_transfer(last);

    if (is_indirect_transfer(last)) {
        translate_indirect(translator, last);
    } else if (is_rewritten_transfer(last)) {
        translate_direct(translator, last);
    } else {
        give_back_all(translator);
        leave(translator, exit_kind_after(last), translator->now.at);
    }
}

static bool may_store(const struct fetch *fetch, const struct outline *outline)
{
    const struct instruction *whole = examine(fetch, outline);
    return whole && instruction_may_store(whole);
}

static void gather(struct translation *out, struct run_of_code *code)
{
    size_t limit = out->request.entry.pace == PACE_INSTRUCTION ? 1 : FRAGMENT_INSTRUCTIONS;
    uint64_t pc = out->request.entry.pc;
    instruction_fetch(pc, &code->fetch);
    for (code->count = 0; code->count < limit;) {
        struct outline *instruction = &code->instructions[code->count];
        if (code->count > 0 && translation_has_breakpoint(pc))
            break;
        if (!outline_decode(&code->fetch, pc, instruction))
            break;
        code->count++;
        pc = instruction->next_pc;
        /* A store may change the very next instruction, which must then be checked afresh. */
        if (instruction->kind != INSTRUCTION_PLAIN ||
            (out->request.checked && may_store(&code->fetch, instruction)))
            break;
    }
    out->guest_size = pc - out->request.entry.pc;
}

bool translate(struct translation *translation)
{
    static struct run_of_code code; /* Too large for a small stack. */
    struct translator translator = {translation, &code.fetch, {.at = translation->request.entry}};
    translation->size = translation->exit_count = translation->mark_count = 0;
    gather(translation, &code);
    if (code.count == 0)
        return false;

    if (translation->request.entry.pace == PACE_INDIRECT)
        check_indirect_target(&translator);
    if (translation->request.entry.pace != PACE_INSTRUCTION &&
        translation_has_breakpoint(translation->request.entry.pc)) {
        leave(&translator, EXIT_BREAKPOINT, translator.now.at);
        return true;
    }
    if (translation->request.checked)
        check_guest_bytes(&translator);
    translate_instructions(&translator, &code);
    return true;
}
