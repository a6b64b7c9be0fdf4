#include "bbcount/translate/weave.h"

#include <string.h>

#include "bbcount/translate/instrument/buffers.h"
#include "bbcount/translate/instrument/callouts.h"
#include "bbcount/translate/instrument/encoding.h"
#include "bbcount/translate/instrument/pieces.h"
#include "bbcount/translate/instrument/records.h"
#include "bbcount/translate/instrument/watchpoints.h"
#include "bbcount/translate/instrument_data.h"

/* The string instructions lie between these two. */
#define OPCODE_MOVS 0xa4
#define OPCODE_WIDE_SCAS 0xaf
#define PREFIX_REPNE 0xf2
#define PREFIX_REP 0xf3

/* The fragment that is being translated. */
static struct {
    const struct outline *instructions;
    size_t count;
    bool streams_accesses, has_operands;
    struct operands operands[FRAGMENT_INSTRUCTIONS];

    enum guest_register scratch;
    /* ADDRESS_CURSOR, or a stand-in. That holds DATA->next_address, unless it was given back or an
     * exit has come since it was loaded. */
    enum guest_register cursor;
    bool has_cursor;
    size_t exits_before_cursor;
    size_t words_left;
} fragment;

/* Registers */

static void release(struct translator *translator, unsigned reg)
{
    if (reg == fragment.cursor)
        fragment.has_cursor = false;
    if (reg != NO_REGISTER)
        give_back(translator, reg);
}

static void load_cursor(struct translator *translator)
{
    struct translation *out = translator->out;
    if (fragment.cursor == ADDRESS_CURSOR ||
        (fragment.has_cursor && fragment.exits_before_cursor == out->exit_count))
        return;
    borrow(translator, fragment.cursor);
    emit_load(out, fragment.cursor, &DATA->next_address);
    fragment.has_cursor = true;
    fragment.exits_before_cursor = out->exit_count;
}

/* The one that fewest instructions use. The first is borrowed already. */
static enum guest_register least_used(unsigned other)
{
    static const uint8_t candidates[] = {
        PINNED_SCRATCH, GUEST_R8,  GUEST_R15, GUEST_R14, GUEST_R13, GUEST_R12,
        GUEST_RCX,      GUEST_RSI, GUEST_RDI, GUEST_RDX, GUEST_RBX, GUEST_RBP,
    };
    size_t fewest = SIZE_MAX;
    enum guest_register best = GUEST_RCX;
    for (size_t i = 0; i < COUNT_OF(candidates) && fewest > 0; i++) {
        size_t uses = 0;
        for (size_t k = 0; k < fragment.count; k++)
            uses += fragment.operands[k].registers >> candidates[i] & 1;
        if (candidates[i] != other && uses < fewest) {
            fewest = uses;
            best = candidates[i];
        }
    }
    return best;
}

/* Into the scratch register. */
static void load_address(struct translator *translator, const struct operand *operand)
{
    struct translation *out = translator->out;
    enum guest_register scratch = fragment.scratch;
    release(translator, operand->base);
    release(translator, operand->index);
    borrow(translator, scratch);
    if (operand->base == NO_REGISTER && operand->index == NO_REGISTER)
        emit_load_constant(out, scratch, operand->displacement);
    else
        emit_with_memory(out, operand->short_address ? WIDTH_32 : WIDTH_64, OPCODE_LEA, scratch,
                         *operand);
    if (!operand->segment)
        return;
    borrow(translator, fragment.cursor);
    fragment.has_cursor = false;
    emit_load(out, fragment.cursor, &DATA->segment_bases[operand->segment]);
    struct operand sum = {.base = scratch, .index = fragment.cursor, .scale = 1};
    emit_with_memory(out, WIDTH_64, OPCODE_LEA, scratch, sum);
}

/* Callouts */

static void call_out(struct translator *translator, struct callout callout)
{
    struct translation *out = translator->out;
    borrow(translator, GUEST_RCX);
    EMIT(out, 0xb9, 0, 0, 0, 0); /* mov ecx, imm32 */
    size_t number_offset = out->size - sizeof(uint32_t);
    emit_with_memory(out, WIDTH_32, 0xff, 4, fixed(&DATA->enter_callout)); /* jmp m64 */
    callout.mark = translator->now;
    callout.resume = emit_address(out);
    emit_patch(out, number_offset, callout_add(&callout));
    fragment.has_cursor = false;
}

static void visit_callout(struct translator *translator, const struct operands *operands,
                          size_t word_distance)
{
    call_out(translator, (struct callout){*operands, .word_distance = word_distance});
}

static void check_operand(struct translator *translator, const struct operands *operands,
                          const struct operand *operand)
{
    struct translation *out = translator->out;
    if (!(operand->kind & watchpoints_kinds()))
        return;
    uint32_t filter = watchpoints_filter(operand->kind, operand->size);
    if (is_absolute(operand) || !filter) {
        struct span span = {operand->displacement, 1, operand->size, operand->kind, false};
        if (!is_absolute(operand) || watchpoints_concern(&span))
            visit_callout(translator, operands, 0);
        return;
    }
    load_address(translator, operand);
    EMIT(out, 0x0f, 0xb7, 0xc9); /* movzx ecx, cx */
    EMIT(out, 0x0f, 0xb6, 0x89); /* movzx ecx, byte [rcx + disp32] */
    emit_u32(out, filter);
    EMIT(out, 0xe3, 0); /* jrcxz rel8 */
    size_t jump_end = out->size;
    visit_callout(translator, operands, 0);
    out->code[jump_end - 1] = out->size - jump_end;
}

static void check_watchpoints(struct translator *translator, const struct operands *operands)
{
    bool stays_within_operands = operands->form <= FORM_PACKED;
    unsigned kinds = 0;
    for (size_t i = 0; i < operands->count; i++) {
        kinds |= operands->items[i].kind;
        if (stays_within_operands)
            check_operand(translator, operands, &operands->items[i]);
    }
    if (!stays_within_operands && kinds & watchpoints_kinds())
        visit_callout(translator, operands, 0);
}

/* The stream */

static void stream_operand(struct translator *translator, const struct operand *operand)
{
    struct translation *out = translator->out;
    int64_t offset = -(int64_t)(fragment.words_left-- * sizeof(uint64_t));
    struct operand word = based_on(fragment.cursor, offset);
    if (is_absolute(operand) && fits_signed_32(operand->displacement)) {
        load_cursor(translator);
        emit_with_memory(out, WIDTH_64, OPCODE_STORE_CONSTANT, 0, word);
        emit_u32(out, operand->displacement);
        return;
    }
    if (operand->base != NO_REGISTER && operand->index == NO_REGISTER && !operand->displacement &&
        !operand->segment && !operand->short_address && operand->base != fragment.cursor) {
        release(translator, operand->base);
        load_cursor(translator);
        emit_with_memory(out, WIDTH_64, OPCODE_STORE, operand->base, word);
        return;
    }
    load_address(translator, operand);
    load_cursor(translator);
    emit_with_memory(out, WIDTH_64, OPCODE_STORE, fragment.scratch, word);
}

static enum piece_ending ending_of(const struct outline *last)
{
    static const uint8_t endings[] = {
        [INSTRUCTION_PLAIN] = PIECE_GOES_ON,
        [INSTRUCTION_JUMP] = PIECE_JUMP,
        [INSTRUCTION_BRANCH] = PIECE_BRANCH,
        [INSTRUCTION_COUNTED_BRANCH] = PIECE_BRANCH,
        [INSTRUCTION_CALL] = PIECE_CALL,
        [INSTRUCTION_INDIRECT_JUMP] = PIECE_INDIRECT_JUMP,
        [INSTRUCTION_INDIRECT_CALL] = PIECE_INDIRECT_CALL,
        [INSTRUCTION_RETURN] = PIECE_RETURN,
    };
    return endings[last->kind];
}

static size_t list_accesses(struct piece_access *out)
{
    size_t count = 0;
    for (size_t index = 0; index < fragment.count; index++) {
        const struct operands *operands = &fragment.operands[index];
        const struct operand *items = operands->items;
        if (operands->form != FORM_FIXED) {
            uint8_t kinds = items[0].kind | items[operands->count - 1].kind;
            out[count++] = (struct piece_access){0, kinds, index};
            continue;
        }
        for (size_t i = 0; i < operands->count; i++)
            out[count++] = (struct piece_access){items[i].size, items[i].kind, index};
    }
    return count;
}

/* Gives its number. */
static uint32_t describe_piece(void)
{
    const struct outline *first = fragment.instructions, *last = first + fragment.count - 1;
    uint8_t lengths[FRAGMENT_INSTRUCTIONS];
    struct piece_access accesses[FRAGMENT_INSTRUCTIONS * MOST_OPERANDS];
    for (size_t i = 0; i < fragment.count; i++)
        lengths[i] = first[i].length;
    fragment.words_left = fragment.streams_accesses ? list_accesses(accesses) : 0;
    struct piece piece = {
        .address = first->pc,
        .lengths = lengths,
        .accesses = accesses,
        .size = last->next_pc - first->pc,
        .instruction_count = fragment.count,
        .access_count = fragment.words_left,
        .ending = ending_of(last),
    };
    return pieces_intern(&piece, first->bytes);
}

static void unpin(struct translator *translator, enum guest_register cursor, const void *home)
{
    emit_with_memory(translator->out, WIDTH_64, OPCODE_STORE, cursor, fixed(home));
    give_back(translator, cursor);
}

/* The pinned registers that cannot keep their cursors during the fragment. */
static unsigned disturbed_pins(const struct fetch *fetch)
{
    unsigned used = watchpoints_kinds() ? UINT16_MAX : 0;
    for (size_t index = 0; index < fragment.count; index++) {
        if (!fragment.has_operands) {
            used |= operands_cursor_registers(fetch, &fragment.instructions[index]);
            continue;
        }
        const struct operands *operands = &fragment.operands[index];
        used |=
            operands->form == FORM_FIXED ? operands->registers : UINT16_MAX; /* For a callout. */
        for (size_t i = 0; i < operands->count; i++)
            if (operands->items[i].segment) /* See load_address. */
                used |= REGISTER_BIT(ADDRESS_CURSOR);
    }
    return used & pinned_registers;
}

/* Others that it takes for one merely have their accesses streamed. */
static bool may_repeat(const struct outline *instruction)
{
    bool is_string = instruction->opcode >= OPCODE_MOVS && instruction->opcode <= OPCODE_WIDE_SCAS;
    return is_string && (memchr(instruction->bytes, PREFIX_REP, instruction->length) ||
                         memchr(instruction->bytes, PREFIX_REPNE, instruction->length));
}

static bool wants_accesses(void)
{
    for (size_t i = 0; i < fragment.count && buffers_state() == STREAM_REPEATS; i++)
        if (may_repeat(&fragment.instructions[i]))
            return true;
    return buffers_state() == STREAM_ACCESSES;
}

void weave_start(struct translator *translator, const struct outline *instructions, size_t count)
{
    fragment.instructions = instructions;
    fragment.count = count;
    fragment.streams_accesses = wants_accesses();
    fragment.has_operands = fragment.streams_accesses || watchpoints_kinds();
    fragment.has_cursor = false;
    for (size_t i = 0; i < fragment.count && fragment.has_operands; i++)
        operands_describe(translator->fetch, &instructions[i], &fragment.operands[i]);
    if (buffers_state() >= STREAM_STRETCHES && translation_has_note(instructions->pc)) {
        call_out(translator, (struct callout){.takes_note = true});
        give_back(translator, GUEST_RCX);
    }
    if (buffers_state() != STREAM_OFF && fragment.count > 0)
        records_write(translator, describe_piece(), instructions[count - 1].target);

    unsigned disturbed = disturbed_pins(translator->fetch);
    if (disturbed & REGISTER_BIT(RECORD_CURSOR))
        unpin(translator, RECORD_CURSOR, &DATA->next_record);
    if (disturbed & REGISTER_BIT(ADDRESS_CURSOR))
        unpin(translator, ADDRESS_CURSOR, &DATA->next_address);
    if (!fragment.has_operands)
        return;
    /* jrcxz tests rcx. */
    fragment.scratch = watchpoints_kinds() ? GUEST_RCX : least_used(NO_REGISTER);
    bool is_pinned = pinned_registers & ~disturbed & REGISTER_BIT(ADDRESS_CURSOR);
    fragment.cursor = is_pinned ? ADDRESS_CURSOR : least_used(fragment.scratch);
}

void weave_finish(struct translation *out)
{
    records_finish(out);
}

static void follow_segment(struct translator *translator, const struct operands *operands)
{
    struct operand value = based_on(operands->selector, 0);
    value.short_address = operands->element_size == sizeof(uint32_t);
    load_address(translator, &value);
    emit_with_memory(translator->out, WIDTH_64, OPCODE_STORE, fragment.scratch,
                     fixed(&DATA->segment_bases[operands->changed_segment]));
}

/* Gives back the registers that the instruction, or the translation of a transfer, needs. */
static void make_way(struct translator *translator, const struct outline *instruction,
                     const struct operands *operands)
{
    unsigned needed = operands->registers;
    if (is_rewritten_transfer(instruction))
        needed |= ~(REGISTER_BIT(GUEST_RCX) | REGISTER_BIT(GUEST_R11) | pinned_registers);
    for (unsigned bits = translator->now.spilled & needed; bits; bits &= bits - 1)
        release(translator, __builtin_ctz(bits));
    bool is_last = instruction == fragment.instructions + fragment.count - 1;
    translator->kept = is_last ? 0 : translator->now.spilled;
}

void weave_instruction(struct translator *translator, const struct outline *instruction)
{
    if (!fragment.has_operands)
        return;
    const struct operands *operands = &fragment.operands[instruction - fragment.instructions];
    if (fragment.streams_accesses && operands->form != FORM_FIXED) {
        visit_callout(translator, operands, fragment.words_left--);
    } else {
        for (size_t i = 0; i < operands->count && fragment.streams_accesses; i++)
            stream_operand(translator, &operands->items[i]);
        check_watchpoints(translator, operands);
    }
    if (operands->changed_segment)
        follow_segment(translator, operands);
    make_way(translator, instruction, operands);
}
