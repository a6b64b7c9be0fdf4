/* callout_visit and callout_undo_hit are light: see context.h. */
#include "bbcount/translate/instrument/callouts.h"

#include "bbcount/translate/context.h"
#include "bbcount/translate/dispatch.h"
#include "bbcount/translate/instrument/buffers.h"
#include "bbcount/translate/instrument/notes.h"
#include "bbcount/translate/instrument/repeats.h"
#include "bbcount/translate/instrument/spans.h"
#include "bbcount/translate/instrument/watchpoints.h"
#include "bbcount/translate/instrument_data.h"
#include "support/array.h"
#include "support/lasting.h"
#include "support/map.h"

static LASTING struct {
    ARRAY(struct callout) all;
    struct map by_resume; /* To its number plus 1. */
    const struct callout *interrupted;
    uint32_t latest_hit;
} callouts;

uint32_t callout_add(const struct callout *callout)
{
    uint64_t known = map_get(&callouts.by_resume, callout->resume);
    if (known) {
        callouts.all.items[known - 1] = *callout;
        return known - 1;
    }
    ARRAY_PUSH(&callouts.all, *callout);
    map_put(&callouts.by_resume, callout->resume, callouts.all.count);
    return callouts.all.count - 1;
}

static uint64_t interrupt(const struct callout *callout)
{
    callouts.interrupted = callout;
    MACHINE->exit = EXIT_NUMBER_FAULT;
    return (uint64_t)machine_leave;
}

static __attribute__((noinline)) uint64_t visit_operands(uint32_t number,
                                                         struct registers *registers)
{
    const struct callout *callout = &callouts.all.items[number];
    struct entry at = callout->mark.at;
    for (unsigned spilled = callout->mark.spilled; spilled; spilled &= spilled - 1)
        registers->all[__builtin_ctz(spilled)] = MACHINE->spills[__builtin_ctz(spilled)];

    struct span own_spans[MOST_SPANS];
    struct span *spans = callout->word_distance ? buffers_room_for_spans() : own_spans;
    if (!spans)
        return interrupt(callout);
    size_t count = spans_of(&callout->operands, registers, spans);
    struct watch_hit hit;
    bool is_hit = watchpoints_match(spans, count, &hit);
    if (callout->word_distance) {
        if (is_repeated(&callout->operands))
            repeats_begin(at.pc, registers, spans, count);
        DATA->next_address[-callout->word_distance] = buffers_keep_spans(count);
    }
    if (!is_hit)
        return callout->resume;
    hit.position = dispatch_position(at);
    callouts.latest_hit = number;
    watchpoints_note(&hit);
    return watchpoints_want_stop() && at.mode != ENTRY_INSTRUCTION ? interrupt(callout)
                                                                   : callout->resume;
}

uint64_t callout_visit(uint32_t number, struct registers *registers)
{
    const struct callout *callout = &callouts.all.items[number];
    if (!callout->takes_note)
        return visit_operands(number, registers);
    return notes_visit(registers) ? callout->resume : interrupt(callout);
}

const struct callout *callout_take_interruption(void)
{
    return TAKE(callouts.interrupted, NULL);
}

/* A repeated or gathering instruction that faults leaves in the registers what is still to do. */
void callout_undo_hit(void)
{
    struct watch_hit hit = watchpoints_latest_hit();
    if (hit.position.time != guest_time() || hit.position.pc != guest_position().pc ||
        hit.between_blocks)
        return;
    struct span spans[MOST_SPANS];
    context_use_guest(guest.cpu);
    const struct operands *operands = &callouts.all.items[callouts.latest_hit].operands;
    size_t count = spans_of(operands, &guest.cpu->registers, spans);
    context_use_engine();
    for (size_t i = 0; i < count; i++) {
        if (hit.address >= spans[i].address && hit.address < span_end(&spans[i])) {
            watchpoints_take_back();
            return;
        }
    }
}
