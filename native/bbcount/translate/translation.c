#include "bbcount/translate/translation.h"

#include <sys/param.h>

#include "bbcount/guest/shadow.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/hooks.h"
#include "bbcount/translate/machine.h"
#include "bbcount/translate/pairs.h"
#include "bbcount/translate/sites.h"
#include "bbcount/translate/stack_loads.h"
#include "bbcount/translate/transfers.h"
#include "bbcount/translate/weave.h"
#include "bbcount/translate/weaver.h"
#include "support/map.h"

/* The instructions of one fragment. */
struct run_of_code {
    struct fetch fetch;
    struct outline instructions[FRAGMENT_INSTRUCTIONS];
    size_t count;
};

enum break_reason {
    BREAK_TO_STOP = 1,
    BREAK_FOR_NOTE = 2
};

static struct map breakpoints; /* To their reasons. */
static bool offers_spin_hints;

void translation_offer_spin_hints(void)
{
    offers_spin_hints = true;
}

static void set_reason(uint64_t address, enum break_reason reason, bool enabled)
{
    uint64_t reasons = (map_get(&breakpoints, address) & ~reason) | (enabled ? reason : 0);
    if (reasons)
        map_put(&breakpoints, address, reasons);
    else
        map_remove(&breakpoints, address);
}

static unsigned reasons_at(uint64_t address)
{
    return breakpoints.count ? map_get(&breakpoints, address) : 0;
}

void translation_set_breakpoint(uint64_t address, bool enabled)
{
    set_reason(address, BREAK_TO_STOP, enabled);
}

bool translation_has_breakpoint(uint64_t address)
{
    return reasons_at(address) & BREAK_TO_STOP;
}

void translation_set_note(uint64_t address, bool enabled)
{
    set_reason(address, BREAK_FOR_NOTE, enabled);
}

bool translation_has_note(uint64_t address)
{
    return reasons_at(address) & BREAK_FOR_NOTE;
}

const struct map *translation_breakpoints(void)
{
    return &breakpoints;
}

static uint64_t counter_address(const struct translator *translator)
{
    return (uint64_t)&MACHINE->counters[translator->out->spec.counter];
}

static void pay_with_flags(struct translator *translator, int blocks)
{
    emit_subtract(translator->out, counter_address(translator), blocks);
    translator->now.at.debt -= blocks;
    mark(translator);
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
    translator->now.at.debt -= blocks;
    mark(translator);
    EMIT(out, 0x0f, 0xc9);       /* bswap ecx */
    EMIT(out, 0x0f, 0xb6, 0xc9); /* movzx ecx, cl */
    emit_jump_unless_rcx_zero(out);
    add_exit(translator, EXIT_COUNTER, translator->now.at);
}

/* Leaves the fragment unless memory holds these of its bytes. */
static void compare_bytes(struct translator *translator, size_t offset, size_t size,
                          uint64_t address, size_t *stale_jump_end)
{
    struct translation *out = translator->out;
    uint32_t expected = 0;
    for (size_t i = 0; i < size; i++)
        expected |= (uint32_t)translator->fetch->bytes[offset + i] << 8 * i;
    emit_load_rcx(out, address, size);
    emit_decrease_ecx(out, expected);
    emit_jump_unless_rcx_zero(out);
    if (!*stale_jump_end) {
        add_exit(translator, EXIT_STALE, translator->now.at);
        *stale_jump_end = out->size;
    } else {
        /* Later mismatches go by way of the first one's jump. */
        emit_patch(out, out->size - sizeof(uint32_t), *stale_jump_end - JUMP_BYTES - out->size);
    }
}

static void check_guest_bytes(struct translator *translator)
{
    borrow(translator, GUEST_RCX);
    mark(translator);
    size_t stale_jump_end = 0;
    for (size_t done = 0, size; done < translator->out->guest_size; done += size) {
        uint64_t address = translator->fetch->pc + done;
        size_t left = MIN(translator->out->guest_size - done, PAGE_BYTES - address % PAGE_BYTES);
        size = left >= 4 ? 4 : left >= 2 ? 2 : 1;
        const struct mapping *shadowed = shadow_find(address);
        compare_bytes(translator, done, size, real_address(shadowed, address), &stale_jump_end);
        if (shadowed)
            compare_bytes(translator, done, size, (uint64_t)shadow_pointer(shadowed, address),
                          &stale_jump_end);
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

/* A weaver may keep them borrowed, and change them in its own way. */
static unsigned written_through(void)
{
    return weaver ? 0 : SCRATCH_REGISTERS;
}

/* Brings their slots up to date. */
static void write_through(struct translator *translator, unsigned registers)
{
    registers &= written_through();
    for (unsigned left = registers; left; left &= left - 1)
        store_in_slot(translator, __builtin_ctz(left));
    translator->stored |= registers;
}

static unsigned changed_after(const struct outline *instruction, const struct outline *last)
{
    unsigned changed = 0;
    while (instruction++ < last)
        changed |= instruction->changes;
    return changed;
}

static void offer_spin_hint(struct translator *translator, const struct outline *instruction)
{
    bool is_pause =
        instruction->length == 2 && instruction->bytes[0] == 0xf3 && instruction->bytes[1] == 0x90;
    if (!is_pause || !offers_spin_hints || !is_linked(translator))
        return;
    borrow(translator, GUEST_RCX);
    mark(translator);
    emit_load_rcx(translator->out, (uint64_t)&MACHINE->heeds_spin_hint, sizeof(bool));
    emit_jump_unless_rcx_zero(translator->out);
    add_exit(translator, EXIT_SPIN_HINT,
             (struct entry){instruction->next_pc, translator->now.at.debt, .inside_block = true});
    give_back_all(translator);
}

static bool translate_as_site(struct translator *translator, const struct outline *instruction,
                              size_t index)
{
    if (!is_site_at(&translator->out->spec, index))
        return false;
    context_use_engine();
    translator->stored = 0;
    return sites_translate(translator, instruction);
}

static enum exit_kind exit_kind_after(const struct outline *last)
{
    if (last->kind == INSTRUCTION_PLAIN)
        return EXIT_DIRECT;
    return last->kind == INSTRUCTION_SYSCALL && last->length == SYSCALL_BYTES ? EXIT_SYSCALL
                                                                              : EXIT_ENGINE;
}

/* How many blocks the fragment should pay for. */
static int amount_due(const struct translator *translator, const struct run_of_code *code)
{
    const struct outline *last = &code->instructions[code->count - 1];
    const struct fragment_spec *spec = &translator->out->spec;
    int debt = translator->now.at.debt;
    if (spec->before_indirect)
        return debt + 1 - INDIRECT_DEBT;
    if (!is_linked(translator) || !is_rewritten_transfer(last))
        return 0;
    return debt + 1 - (is_indirect_transfer(last) ? INDIRECT_DEBT : spec->direct_debt);
}

static void instrument(struct translator *translator, const struct outline *instruction)
{
    if (!is_instrumented || weaver)
        return;
    context_use_engine();
    weave_instruction(translator, instruction);
}

static void offer_to_weaver(struct translator *translator, const struct outline *instruction,
                            bool has_run)
{
    if (!weaver)
        return;
    context_use_engine();
    (has_run ? weaver->after : weaver->before)(translator, instruction);
}

static void translate_instructions(struct translator *translator, const struct run_of_code *code)
{
    const struct outline *last = &code->instructions[code->count - 1];
    struct translation *out = translator->out;
    int due = amount_due(translator, code);
    for (const struct outline *instruction = code->instructions; instruction <= last;
         instruction++) {
        if (instruction->kind != INSTRUCTION_PLAIN)
            break;
        instrument(translator, instruction);
        give_back_all(translator);
        if (due && instruction->sets_flags)
            pay_with_flags(translator, TAKE(due, 0));
        offer_to_weaver(translator, instruction, false);
        offer_spin_hint(translator, instruction);
        stack_loads_note(instruction);
        if (!translate_as_site(translator, instruction, instruction - code->instructions))
            copy_instruction(translator, instruction);
        translator->now.at.pc = instruction->next_pc;
        translator->now.at.inside_block = true;
        translator->now.at.past_breakpoint = false;
        offer_to_weaver(translator, instruction, true);
        /* Not later, where it would part a comparison from its branch. */
        translator->stored &= ~instruction->changes;
        if (instruction->changes)
            write_through(translator, instruction->changes & ~changed_after(instruction, last));
    }
    write_through(translator, SCRATCH_REGISTERS);
    mark(translator);
    if (is_rewritten_transfer(last) && translator->now.at.debt == MAX_DEBT)
        pay_without_flags(translator, MAX_DEBT + 1);
    /* Otherwise the targets would get a version for each debt, and this one could never be
     * promoted. */
    else if (due > 0 && is_indirect_transfer(last) && !is_split_off(&out->spec, last->kind))
        pay_without_flags(translator, due);
    bool ends_block = is_rewritten_transfer(last) || out->spec.before_indirect;
    out->debt_left = translator->now.at.debt + ends_block;
    out->last_kind = last->kind;

    if (is_rewritten_transfer(last)) {
        instrument(translator, last);
        offer_to_weaver(translator, last, false);
        translate_transfer(translator, last);
    } else {
        give_back_all(translator);
        weave_end(translator);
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
    struct fragment_spec *spec = &out->spec;
    size_t limit = spec->entry.mode == ENTRY_INSTRUCTION ? 1 : FRAGMENT_INSTRUCTIONS;
    bool is_first = !spec->instructions;
    if (is_first) {
        spec->before_indirect = false;
        spec->sites = 0;
    } else {
        limit = spec->instructions;
    }
    uint64_t pc = spec->entry.pc;
    instruction_fetch(pc, &code->fetch);
    for (code->count = 0; code->count < limit;) {
        struct outline *instruction = &code->instructions[code->count];
        if (code->count > 0 && reasons_at(pc))
            break;
        if (!outline_decode(&code->fetch, pc, instruction))
            break;
        if (code->count > 0 && is_split_off(spec, instruction->kind)) {
            spec->before_indirect = true;
            break;
        }
        bool is_site = is_first && sites_include(pc) && spec->entry.mode != ENTRY_INSTRUCTION;
        if (is_site && code->count >= FRAGMENT_SITES)
            break;
        if (is_site)
            spec->sites |= 1U << code->count;
        code->count++;
        pc = instruction->next_pc;
        /* A store may change the very next instruction, which must then be checked afresh. */
        if (instruction->kind != INSTRUCTION_PLAIN ||
            (spec->checked && (is_site || may_store(&code->fetch, instruction))))
            break;
    }
    spec->instructions = code->count;
    out->guest_size = pc - spec->entry.pc;
}

bool translate(struct translation *translation)
{
    static struct run_of_code code; /* Too large for a small stack. */
    struct translator translator = {translation,
                                    &code.fetch,
                                    {.at = translation->spec.entry, .spilled = pinned_registers},
                                    .stored = written_through()};
    translation->size = translation->exit_count = translation->mark_count = 0;
    translation->last_kind = INSTRUCTION_PLAIN;
    translation->debt_left = 0;
    gather(translation, &code);
    if (code.count == 0)
        return false;

    if (translation->spec.entry.mode == ENTRY_QUIET)
        translator.now.at.mode = ENTRY_LINKED;
    if (is_chained(translation->spec.entry))
        check_indirect_target(&translator);
    if (translation->spec.entry.mode == ENTRY_CALLED)
        enter_called(&translator);
    if (!translation->spec.entry.past_breakpoint &&
        translation_has_breakpoint(translation->spec.entry.pc)) {
        leave(&translator, EXIT_BREAKPOINT, translator.now.at);
        return true;
    }
    if (translation->spec.checked)
        check_guest_bytes(&translator);
    if (is_instrumented) {
        context_use_engine();
        const struct outline *last = &code.instructions[code.count - 1];
        bool leaves_last = last->kind != INSTRUCTION_PLAIN && !is_rewritten_transfer(last);
        (weaver ? weaver->start : weave_start)(&translator, code.instructions,
                                               code.count - leaves_last);
    }
    translate_instructions(&translator, &code);
    if (is_instrumented) {
        context_use_engine();
        weave_finish(translation);
    }
    return true;
}
