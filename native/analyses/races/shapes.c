#include "analyses/races/shapes.h"

#include "analyses/stacks.h"
#include "bbcount/guest/memory.h"

#define UPDATE_INSTRUCTIONS 5
#define SPIN_BYTES 96
#define MOST_FUNCTION_BYTES (1 << 20)

bool shape_decode(uint64_t pc, struct decoded *out)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = sizeof(bytes);
    if (!guest_peek(pc, bytes, size)) {
        size = bytes_in_page(pc, pc + size);
        if (!guest_peek(pc, bytes, size))
            return false;
    }
    return decode_at(pc, bytes, size, out);
}

/* The one that is written in the instruction, or NULL. */
static const ZydisDecodedOperand *memory_of(const struct decoded *instruction)
{
    for (size_t index = 0; index < instruction->form.operand_count_visible; index++) {
        const ZydisDecodedOperand *operand = &instruction->operands[index];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.type == ZYDIS_MEMOP_TYPE_MEM)
            return instruction->form.mnemonic == ZYDIS_MNEMONIC_NOP ? NULL : operand;
    }
    return NULL;
}

static bool writes(const ZydisDecodedOperand *operand)
{
    return operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
}

struct shape shape_of(const struct decoded *instruction)
{
    const ZydisDecodedInstruction *form = &instruction->form;
    const ZydisDecodedOperand *memory = memory_of(instruction);
    if (!memory)
        return (struct shape){.is_frame = form->meta.category != ZYDIS_CATEGORY_STRINGOP};
    bool is_locked =
        form->attributes & ZYDIS_ATTRIB_HAS_LOCK || form->mnemonic == ZYDIS_MNEMONIC_XCHG;
    bool is_on_stack = memory->mem.base == ZYDIS_REGISTER_RSP;
    const ZydisDecodedOperand *source = &instruction->operands[1];
    return (struct shape){
        .is_locked = is_locked,
        .is_move = memory->size <= 64 &&
                   !(writes(memory) && memory->actions & ZYDIS_OPERAND_ACTION_MASK_READ),
        .is_frame = is_locked && is_on_stack && source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
                    source->imm.value.u == 0,
        .is_local = is_on_stack || memory->mem.segment == ZYDIS_REGISTER_FS,
    };
}

static bool has_same_memory(const struct decoded *one, const struct decoded *other)
{
    const ZydisDecodedOperand *first = memory_of(one), *second = memory_of(other);
    if (!first || !second || first->mem.base != second->mem.base ||
        first->mem.index != second->mem.index || first->size != second->size)
        return false;
    bool is_relative = first->mem.base == ZYDIS_REGISTER_RIP;
    return first->mem.disp.value + (is_relative ? one->next : 0) ==
           second->mem.disp.value + (is_relative ? other->next : 0);
}

static bool is_transfer(const struct decoded *instruction)
{
    return instruction->form.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
}

/* Where the load's value is stored again within its block, or 0. */
static uint64_t store_after(const struct decoded *load)
{
    struct decoded each = *load;
    if (!memory_of(load) || writes(memory_of(load)))
        return 0;
    for (size_t count = 0; count < UPDATE_INSTRUCTIONS; count++) {
        if (!shape_decode(each.next, &each) || is_transfer(&each))
            return 0;
        if (has_same_memory(load, &each) && writes(memory_of(&each)))
            return each.operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER ? each.address : 0;
    }
    return 0;
}

static struct function_part function_at(uint64_t pc)
{
    struct raw_stack stack = {0};
    unwind_begin(stacks_unwinder(), &stack);
    struct function_part part = unwinder_part(stacks_unwinder(), pc);
    return part.end - part.start <= MOST_FUNCTION_BYTES ? part : (struct function_part){0};
}

#define FOR_EACH_INSTRUCTION(each, start, end)    \
    for (struct decoded each = {.next = (start)}; \
         each.next < (end) && shape_decode(each.next, &each);)

bool shape_is_update(uint64_t pc)
{
    struct function_part function = function_at(pc);
    FOR_EACH_INSTRUCTION(each, function.start ?: pc, pc + 1) {
        uint64_t store = pc - each.address < SPIN_BYTES ? store_after(&each) : 0;
        if (store && (each.address == pc || store == pc))
            return true;
    }
    return false;
}

static bool is_in_frame(const ZydisDecodedOperand *memory)
{
    return memory->mem.base == ZYDIS_REGISTER_RSP || memory->mem.base == ZYDIS_REGISTER_RBP;
}

static bool is_part_of(const ZydisDecodedOperand *operand, ZydisRegister whole)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && whole != ZYDIS_REGISTER_NONE &&
           ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) ==
               whole;
}

static bool only_repeats(const struct decoded *load, uint64_t start, uint64_t end)
{
    const ZydisDecodedOperand *loaded = memory_of(load);
    bool repeats = false;
    FOR_EACH_INSTRUCTION(each, start, end) {
        const ZydisDecodedOperand *memory = memory_of(&each), *result = &each.operands[0];
        if (memory && writes(memory) && !is_in_frame(memory) && !shape_of(&each).is_locked)
            return false;
        bool computes = each.form.meta.category != ZYDIS_CATEGORY_DATAXFER && writes(result) &&
                        each.form.mnemonic != ZYDIS_MNEMONIC_LEA;
        if (computes &&
            (is_part_of(result, loaded->mem.base) || is_part_of(result, loaded->mem.index)))
            return false;
        repeats |= has_same_memory(load, &each);
    }
    return repeats;
}

/* A compiler may put the first round's load before the loop. */
bool shape_spins(uint64_t pc)
{
    struct decoded load;
    if (!shape_decode(pc, &load) || !memory_of(&load) || writes(memory_of(&load)))
        return false;
    FOR_EACH_INSTRUCTION(each, pc, pc + SPIN_BYTES) {
        bool is_jump = is_transfer(&each) && each.form.meta.category != ZYDIS_CATEGORY_CALL;
        uint64_t target = is_jump ? decoded_target(&each, 0) : 0;
        if (target && each.address - target < SPIN_BYTES && only_repeats(&load, target, each.next))
            return true;
    }
    return false;
}

bool shape_is_among_atomics(uint64_t pc)
{
    struct function_part function = function_at(pc);
    FOR_EACH_INSTRUCTION(each, function.start, function.end)
        if (each.form.mnemonic == ZYDIS_MNEMONIC_PAUSE || shape_of(&each).is_locked)
            return true;
    return false;
}
