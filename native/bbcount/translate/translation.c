#include "bbcount/translate/translation.h"

#include <string.h>

#include "bbcount/translate/emit.h"
#include "bbcount/translate/instruction.h"
#include "bbcount/translate/machine.h"
#include "support/map.h"
#include "support/memory.h"

#define BIT(reg) (1U << (reg))

/* The instructions of one fragment. */
struct run_of_code {
    struct fetch fetch;
    struct instruction instructions[FRAGMENT_INSTRUCTIONS];
    size_t count;
};

/* The translation being made, and the guest's state at its end. */
struct translator {
    struct translation *out;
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
    uint32_t mixed = (uint32_t)translator->now.at.pc * 0x9e3779b1U;
    return (uint64_t)&MACHINE->counters[(mixed >> 16) % COUNTER_COUNT];
}

static void pay_with_flags(struct translator *translator, int blocks)
{
    emit_subtract(translator->out, counter_address(translator), blocks);
    emit_branch(translator->out, CONDITION_SIGN);
    translator->now.at.debt -= blocks;
    add_exit(translator, EXIT_COUNTER, translator->now.at);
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
    uint64_t pc = out->entry.pc;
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

static void check_guest_bytes(struct translator *translator, const struct fetch *fetch)
{
    struct translation *out = translator->out;
    borrow(translator, GUEST_RCX);
    mark(translator);
    size_t stale_jump_end = 0;
    for (size_t done = 0; done < out->guest_size;) {
        size_t left = out->guest_size - done;
        size_t size = left >= 4 ? 4 : left >= 2 ? 2 : 1;
        uint32_t expected = 0;
        memcpy(&expected, fetch->bytes + done, size);
        emit_load_rcx(out, fetch->pc + done, size);
        emit_decrease_ecx(out, expected);
        emit_jump_unless_rcx_zero(out);
        if (done == 0) {
            add_exit(translator, EXIT_STALE, translator->now.at);
            stale_jump_end = out->size;
        } else {
            /* Later mismatches go by way of the first one's jump. */
            int32_t back = (int32_t)(stale_jump_end - JUMP_BYTES - out->size);
            memcpy(out->code + out->size - sizeof(back), &back, sizeof(back));
        }
        done += size;
    }
}

/* What the prefixes add to the number of the base register. */
static unsigned base_extension(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->encoding) {
    case ZYDIS_INSTRUCTION_ENCODING_VEX:
        return decoded->raw.vex.size == 3 && !decoded->raw.vex.B ? 8 : 0;
    case ZYDIS_INSTRUCTION_ENCODING_XOP:
        return decoded->raw.xop.B ? 0 : 8;
    case ZYDIS_INSTRUCTION_ENCODING_EVEX:
        return decoded->raw.evex.B ? 0 : 8;
    default:
        return decoded->raw.rex.B ? 8 : 0;
    }
}

/* A register that the instruction does not use and that its ModRM byte can name as a base. */
static enum guest_register free_base_register(const struct instruction *instruction)
{
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    instruction_operands(instruction, operands);
    uint32_t used = BIT(GUEST_RSP) | BIT(GUEST_R12);
    for (size_t i = 0; i < instruction->decoded.operand_count; i++)
        if (operands[i].type == ZYDIS_OPERAND_TYPE_REGISTER)
            used |= BIT(register_number(operands[i].reg.value));
    enum guest_register reg = base_extension(&instruction->decoded) + GUEST_RDI;
    while (used & BIT(reg))
        reg--;
    return reg;
}

static void copy_instruction(struct translator *translator, const struct instruction *instruction)
{
    struct translation *out = translator->out;
    const ZydisDecodedInstruction *decoded = &instruction->decoded;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    memcpy(bytes, instruction->bytes, decoded->length);
    if (instruction->rip_relative && is_near_cache(instruction->target)) {
        uint32_t displacement = instruction->target - (emit_address(out) + decoded->length);
        memcpy(bytes + decoded->raw.disp.offset, &displacement, sizeof(displacement));
    } else if (instruction->rip_relative) {
        /* A borrowed register stands in for rip: [rip + disp32] becomes [reg + disp32]. */
        enum guest_register base = free_base_register(instruction);
        borrow(translator, base);
        emit_load_constant(out, base, instruction->next_pc);
        bytes[decoded->raw.modrm.offset] = 2 << 6 | decoded->raw.modrm.reg << 3 | (base & 7);
    }
    mark(translator);
    emit_bytes(out, bytes, decoded->length);
    give_back_all(translator);
}

/* The guest's stack holds guest addresses only, so unwinders and exceptions work. */
static void push_return_address(struct translator *translator, const struct instruction *call)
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
static void load_target(struct translator *translator, const struct instruction *branch)
{
    struct translation *out = translator->out;
    const ZydisDecodedInstruction *decoded = &branch->decoded;
    bool far = branch->rip_relative && !is_near_cache(branch->target);
    if (far)
        emit_load_constant(out, GUEST_R11, branch->target);
    mark(translator);
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_FS)
        EMIT(out, 0x64); /* fs: */
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_SEGMENT_GS)
        EMIT(out, 0x65); /* gs: */
    if (decoded->address_width == 32)
        EMIT(out, 0x67); /* addr32 */
    if (far) {
        EMIT(out, 0x4d, 0x8b, 0x1b); /* mov r11, [r11] */
        return;
    }
    uint8_t modrm = decoded->raw.modrm.mod << 6 | (GUEST_R11 & 7) << 3 | decoded->raw.modrm.rm;
    EMIT(out, 0x4c | decoded->raw.rex.X << 1 | decoded->raw.rex.B, 0x8b, modrm); /* mov r11, r/m */
    size_t rest = decoded->raw.modrm.offset + 1;
    if (branch->rip_relative)
        emit_u32(out, branch->target - (emit_address(out) + sizeof(uint32_t)));
    else
        emit_bytes(out, branch->bytes + rest, decoded->length - rest);
}

static void pop_target(struct translator *translator, const struct instruction *ret)
{
    uint32_t released = ret->decoded.raw.imm[0].value.u & UINT16_MAX;
    mark(translator);
    EMIT(translator->out, 0x41, 0x5b); /* pop r11 */
    if (released) {
        EMIT(translator->out, 0x48, 0x8d, 0xa4, 0x24); /* lea rsp, [rsp + disp32] */
        emit_u32(translator->out, released);
    }
    translator->now.stack_shift = (int32_t)(8 + released);
}

/* Each site has a jump of its own, so the processor predicts each from its own history. */
static void translate_indirect(struct translator *translator, const struct instruction *branch)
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
    emit_store_constant(out, (uint64_t)&MACHINE->source, emit_address(out));
    if (is_linked(translator)) {
        EMIT(out, 0x41, 0x0f, 0xb7, 0xcb); /* movzx ecx, r11w */
        EMIT(out, 0xff, 0x24, 0xcd);       /* jmp [rcx*8 + disp32] */
        emit_u32(out, BRANCH_TABLE);
    } else {
        emit_load_constant(out, GUEST_RCX, (uint64_t)machine_miss);
        EMIT(out, 0xff, 0xe1); /* jmp rcx */
    }
}

static void translate_direct(struct translator *translator, const struct instruction *branch)
{
    struct translation *out = translator->out;
    if (branch->kind == INSTRUCTION_CALL)
        push_return_address(translator, branch);
    give_back_all(translator);
    struct entry taken = next_block(translator, branch->target);
    struct entry not_taken = next_block(translator, branch->next_pc);
    if (branch->kind == INSTRUCTION_BRANCH) {
        emit_branch(out, branch->decoded.opcode & 0xf);
        add_exit(translator, EXIT_DIRECT, taken)->conditional = true;
        leave(translator, EXIT_DIRECT, not_taken);
        return;
    }
    if (branch->kind == INSTRUCTION_COUNTED_BRANCH) {
        /* These reach only 8 bits far: over the jump that follows. */
        emit_bytes(out, branch->bytes, branch->decoded.length - 1);
        EMIT(out, JUMP_BYTES);
        leave(translator, EXIT_DIRECT, not_taken);
    }
    leave(translator, EXIT_DIRECT, taken);
}

static bool is_indirect(const struct instruction *instruction)
{
    return instruction->kind >= INSTRUCTION_INDIRECT_JUMP;
}

/* How many blocks the fragment should pay for. */
static int amount_due(const struct translator *translator, const struct instruction *last)
{
    int debt = translator->now.at.debt;
    if (!is_linked(translator) || !is_rewritten_transfer(last))
        return 0;
    return debt + 1 - (is_indirect(last) ? INDIRECT_DEBT : 0);
}

static void translate_instructions(struct translator *translator, const struct run_of_code *code)
{
    const struct instruction *last = &code->instructions[code->count - 1];
    int due = amount_due(translator, last);
    for (const struct instruction *instruction = code->instructions; instruction <= last;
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
    if (due > (is_indirect(last) ? 0 : MAX_DEBT))
        pay_without_flags(translator, due);

    if (is_indirect(last)) {
        translate_indirect(translator, last);
    } else if (is_rewritten_transfer(last)) {
        translate_direct(translator, last);
    } else {
        give_back_all(translator);
        leave(translator, last->kind == INSTRUCTION_PLAIN ? EXIT_DIRECT : EXIT_ENGINE,
              translator->now.at);
    }
}

static void gather(struct translation *out, struct run_of_code *code)
{
    size_t limit = out->entry.pace == PACE_INSTRUCTION ? 1 : FRAGMENT_INSTRUCTIONS;
    uint64_t pc = out->entry.pc;
    instruction_fetch(pc, &code->fetch);
    for (code->count = 0; code->count < limit;) {
        struct instruction *instruction = &code->instructions[code->count];
        if (code->count > 0 && translation_has_breakpoint(pc))
            break;
        if (instruction_decode(&code->fetch, pc, instruction) != DECODED)
            break;
        code->count++;
        pc = instruction->next_pc;
        /* A store may change the very next instruction, which must then be checked afresh. */
        if (instruction->kind != INSTRUCTION_PLAIN ||
            (out->checked && instruction_may_store(instruction)))
            break;
    }
    out->guest_size = pc - out->entry.pc;
}

bool translate(struct translation *translation)
{
    static struct run_of_code code; /* Too large for a small stack. */
    struct translator translator = {translation, {.at = translation->entry}};
    translation->size = translation->exit_count = translation->mark_count = 0;
    gather(translation, &code);
    if (code.count == 0)
        return false;

    if (translation->entry.pace == PACE_INDIRECT)
        check_indirect_target(&translator);
    if (translation->entry.pace != PACE_INSTRUCTION &&
        translation_has_breakpoint(translation->entry.pc)) {
        leave(&translator, EXIT_BREAKPOINT, translator.now.at);
        return true;
    }
    if (translation->checked)
        check_guest_bytes(&translator, &code.fetch);
    translate_instructions(&translator, &code);
    return true;
}
