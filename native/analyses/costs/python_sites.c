#include "analyses/costs/python_sites.h"

#include "analyses/analysis.h"
#include "analyses/costs/python_glimpses.h"
#include "analyses/probes.h"
#include "stacks/code/instruction.h"
#include "stacks/python/links.h"
#include "stacks/python/peek.h"

#define WORD sizeof(uint64_t)
#define OPCODE_STORE 0x89 /* mov r/m, r */
#define REX_WIDE 0x48
#define LONGEST_STORE 8
#define ANY_BASE (-1)

static struct {
    python_site_handler *handler;
    size_t analysis;
    struct map block_ends, windows; /* By address, to their interpreter. */
    struct map with_c_frame;        /* By interpreter. */
} sites;

/* mov [base + displacement], r64 */
struct store {
    enum guest_register base;
    int32_t displacement;
};

static bool read_store(const uint8_t code[LONGEST_STORE], struct store *out)
{
    const unsigned has_index_byte = 4, no_index = 4;
    if ((code[0] & 0xfa) != REX_WIDE || code[1] != OPCODE_STORE)
        return false;
    unsigned mode = code[2] >> 6, base = code[2] & 7;
    const uint8_t *rest = code + 3;
    if (base == has_index_byte) {
        if ((*rest >> 3 & 7) != no_index)
            return false;
        base = *rest++ & 7;
    }
    *out = (struct store){base | (code[0] & 1) << 3, mode == 1 ? (int8_t)*rest : 0};
    if (mode == 2)
        memcpy(&out->displacement, rest, sizeof(out->displacement));
    return mode == 1 || mode == 2 || (mode == 0 && base != GUEST_RBP);
}

static bool holds_current_frame(const struct interpreter *interpreter, uint64_t address)
{
    const struct python_layout *layout = &interpreter->layout;
    for (struct thread_cursor thread = {0}; python_next_thread(interpreter, &thread);) {
        uint64_t current = thread.state + layout->thread.current;
        if (address == current ||
            (layout->has_c_frames && address == peek_word(current) + layout->c_frame.current))
            return true;
    }
    return false;
}

static bool decode_guest(uint64_t address, struct decoded *out)
{
    const void *bytes = peek(address, ZYDIS_MAX_INSTRUCTION_LENGTH);
    return bytes && decode_at(address, bytes, ZYDIS_MAX_INSTRUCTION_LENGTH, out);
}

static void stop(void)
{
    const struct registers *registers = &replay_running_thread()->cpu.registers;
    size_t caller = analysis_current();
    if (analysis_switch(sites.analysis))
        sites.handler((struct interpreter *)map_get(&sites.block_ends, registers->rip), registers);
    analysis_switch(caller);
}

static void keep(struct interpreter *interpreter, uint64_t store)
{
    static const struct note_taker taker = {glimpse_take, stop};
    struct decoded decoded = {.next = store};
    while (decode_guest(decoded.next, &decoded)) {
        map_put(&sites.windows, decoded.address, (uint64_t)interpreter);
        if (decoded.form.meta.branch_type == ZYDIS_BRANCH_TYPE_NONE)
            continue;
        if (map_get(&sites.block_ends, decoded.address) != (uint64_t)interpreter)
            stream_note_at(decoded.address, &taker);
        map_put(&sites.block_ends, decoded.address, (uint64_t)interpreter);
        return;
    }
}

static void on_candidate(void *interpreter, const struct registers *registers)
{
    peek_begin();
    const uint8_t *code = peek(registers->rip, LONGEST_STORE);
    struct store store;
    probe_remove(registers->rip);
    if (code && read_store(code, &store) &&
        holds_current_frame(interpreter, registers->all[store.base] + store.displacement))
        keep(interpreter, registers->rip);
}

/* A match that is no instruction's start does no harm, as the guest never gets there. */
static void add_candidates(struct interpreter *interpreter, uint64_t start, uint64_t end, int base,
                           int64_t displacement)
{
    const uint8_t *code = peek(start, end - start);
    struct store store;
    for (uint64_t at = 0; code && at + LONGEST_STORE <= end - start; at++)
        if (read_store(code + at, &store) && store.displacement == displacement &&
            (base == ANY_BASE ? store.base != GUEST_RSP : (int)store.base == base))
            probe_add(start + at, on_candidate, interpreter);
}

static void add_in_evaluator(struct interpreter *interpreter, int base, int64_t displacement)
{
    ARRAY_FOR_EACH(part, &interpreter->evaluation.all)
        add_candidates(interpreter, part->start, part->end, base, displacement);
}

void python_sites_find(struct interpreter *interpreter, python_site_handler *handler)
{
    sites.handler = handler;
    sites.analysis = analysis_current();
    peek_begin();
    int64_t displacement = (int64_t)interpreter->layout.thread.current;
    /* From 3.14 on, each instruction's code may be a function of its own. */
    if (interpreter->layout.has_c_frames)
        add_in_evaluator(interpreter, ANY_BASE, displacement);
    else
        add_candidates(interpreter, interpreter->start, interpreter->end, ANY_BASE, displacement);
}

void python_sites_note_c_frame(struct interpreter *interpreter, uint64_t c_frame,
                               uint64_t stack_pointer, uint64_t slot)
{
    if (map_get(&sites.with_c_frame, (uint64_t)interpreter))
        return;
    map_put(&sites.with_c_frame, (uint64_t)interpreter, true);
    uint64_t current = c_frame + interpreter->layout.c_frame.current, frame_pointer = slot - WORD;
    add_in_evaluator(interpreter, GUEST_RSP, (int64_t)(current - stack_pointer));
    add_in_evaluator(interpreter, GUEST_RBP, (int64_t)(current - frame_pointer));
}

static void drop_note(uint64_t address, uint64_t interpreter)
{
    (void)interpreter;
    stream_note_at(address, NULL);
}

void python_sites_forget(uint64_t start, uint64_t end)
{
    map_remove_range(&sites.block_ends, start, end, drop_note);
}

bool python_sites_await_probe(uint64_t address)
{
    return map_get(&sites.windows, address);
}
