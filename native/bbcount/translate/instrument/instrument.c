#include "bbcount/translate/hooks.h"

#include "bbcount/translate/cache.h"
#include "bbcount/translate/emulate.h"
#include "bbcount/translate/instrument/buffers.h"
#include "bbcount/translate/instrument/callouts.h"
#include "bbcount/translate/instrument/notes.h"
#include "bbcount/translate/instrument/repeats.h"
#include "bbcount/translate/instrument/spans.h"
#include "bbcount/translate/instrument/stream.h"
#include "bbcount/translate/instrument/watchpoints.h"
#include "bbcount/translate/pins.h"
#include "bbcount/translate/weaver.h"
#include "support/lasting.h"

LASTING bool is_instrumented, prevents_pairs;
LASTING uint16_t pinned_registers;
const struct weaver *weaver;

static LASTING struct {
    enum stream_detail translated_for;
    /* What the log's next effects will be put down to. */
    struct position cause;
    bool is_between_blocks;
    /* Of the instruction that is being emulated. */
    struct span spans[MOST_SPANS];
    size_t span_count;
} instrument;

void weaver_set(const struct weaver *chosen)
{
    cache_discard();
    weaver = chosen;
    is_instrumented = weaver || instrument.translated_for != STREAM_OFF || watchpoints_kinds();
    prevents_pairs |= weaver != NULL;
}

void instrument_prepare(void)
{
    static const uint16_t pins[] = {
        [STREAM_TALLIES] = 1 << RECORD_CURSOR,
        [STREAM_STRETCHES] = 1 << RECORD_CURSOR | 1 << INSTRUCTION_COUNTER,
        [STREAM_PIECES] = 1 << RECORD_CURSOR,
        [STREAM_REPEATS] = 1 << RECORD_CURSOR | 1 << ADDRESS_CURSOR,
        [STREAM_ACCESSES] = 1 << RECORD_CURSOR | 1 << ADDRESS_CURSOR | 1 << PINNED_SCRATCH,
    };
    if (watchpoints_prepare() || instrument.translated_for != buffers_state()) {
        cache_discard();
        instrument.translated_for = buffers_state();
        pinned_registers = pins[buffers_state()];
        is_instrumented = buffers_state() != STREAM_OFF || watchpoints_kinds();
        ASSERT(!(is_instrumented && weaver));
        is_instrumented |= weaver != NULL;
    }
    prevents_pairs = weaver || buffers_state() > STREAM_PIECES || watchpoints_kinds();
    if (!is_instrumented)
        return;
    DATA->enter_callout = callout_enter;
    DATA->visit = weaver ? weaver->visit : callout_visit;
    DATA->segment_bases[SEGMENT_FS] = guest.cpu->registers.fs_base;
    DATA->segment_bases[SEGMENT_GS] = guest.cpu->registers.gs_base;
    buffers_begin();
}

/* The replay only asks whether to go on, so the consumer's work need not be waited for. */
static bool is_poll(const struct dispatch *run, const struct run_result *result)
{
    return result->stop == RUN_PAUSED && !run->one_instruction && guest.completed < run->limit &&
           !translation_has_breakpoint(guest.cpu->registers.rip);
}

void instrument_end_run(const struct dispatch *run, const struct run_result *result)
{
    notes_end_run();
    if (is_poll(run, result))
        buffers_deliver_and_go_on();
    else
        buffers_deliver();
    instrument.cause = guest_position();
    instrument.is_between_blocks =
        result->stop != RUN_SYSCALL && result->stop != RUN_INPUT && result->stop != RUN_FAULT;
}

void instrument_pause(void)
{
    buffers_recall();
}

void instrument_cut(uint32_t code)
{
    if (buffers_state() == STREAM_STRETCHES)
        cache_locate(code);
    buffers_cut();
}

void instrument_cut_by_fault(void)
{
    buffers_cut();
    repeats_note_fault(&guest.cpu->registers);
    callout_undo_hit();
}

bool instrument_take_fault(struct dispatch *run)
{
    if (weaver)
        return weaver->take_fault(run);
    const struct callout *callout = callout_take_interruption();
    if (callout) {
        dispatch_from_mark(run, callout->mark);
        if (callout->takes_note) {
            notes_stop();
            return true;
        }
        instrument_cut(callout->resume - 1);
        run->one_instruction |= watchpoints_want_stop();
    } else if (buffers_is_guard(run->fault.address)) {
        dispatch_from_mark(run, cache_locate(run->fault_code));
    } else {
        return false;
    }
    buffers_deliver_and_go_on();
    return true;
}

void instrument_touch(uint64_t address, size_t size, enum access_kind kind)
{
    ASSERT(instrument.span_count < MOST_SPANS);
    instrument.spans[instrument.span_count++] = (struct span){address, 1, size, kind, false};
}

bool instrument_emulate(struct dispatch *run, const struct instruction *instruction,
                        struct run_result *result)
{
    buffers_deliver();
    struct position before = guest_position();
    struct engine_step step = {instruction, .time = before.time,
                               .stack_pointer = guest.cpu->registers.rsp};
    struct registers registers = guest.cpu->registers;
    instrument.span_count = 0;
    bool completed = emulate(instruction, result);

    struct watch_hit hit;
    if (watchpoints_match(instrument.spans, instrument.span_count, &hit)) {
        hit.position = before;
        watchpoints_note(&hit);
        run->one_instruction |= watchpoints_want_stop();
    }
    if (!completed)
        return false;
    if (weaver)
        weaver->on_emulated(instruction, &registers, before, instrument.spans,
                            instrument.span_count);
    step.ending = guest.inside_block ? PIECE_GOES_ON : PIECE_OTHER;
    step.next_pc = guest.cpu->registers.rip;
    step.spans = instrument.spans;
    step.span_count = instrument.span_count;
    buffers_deliver_step(&step);
    return true;
}

void instrument_pass_instruction(void)
{
    const struct registers *registers = &guest.cpu->registers;
    struct fetch fetch;
    struct instruction instruction;
    if (weaver)
        weaver->on_passed();
    if (buffers_state() == STREAM_OFF)
        return;
    instruction_fetch(registers->rip, &fetch);
    ASSERT(instruction_decode(&fetch, registers->rip, &instruction) == DECODED);
    struct engine_step step = {
        &instruction, PIECE_OTHER, guest_time(), registers->rsp, instruction.next_pc, NULL, 0};
    if (instruction.kind != INSTRUCTION_EMULATED)
        step.ending = instruction.kind == INSTRUCTION_SYSCALL ? PIECE_SYSCALL : PIECE_GOES_ON;
    buffers_deliver_step(&step);
}

void instrument_effect(uint64_t address, uint64_t size)
{
    struct span span = {address, size, 1, ACCESS_WRITE, false};
    struct watch_hit hit;
    if (!watchpoints_match(&span, 1, &hit))
        return;
    hit.position = instrument.cause;
    hit.between_blocks = instrument.is_between_blocks;
    watchpoints_note(&hit);
}
