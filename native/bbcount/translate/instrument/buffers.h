/* The stream's buffers, as the rest of the instrumentation sees them.
 *
 * A fragment writes its record as it starts, and is cut down to what ran if it is left early. It
 * never checks for room: a guard page follows the records, and the addresses have room for the most
 * that so many records could need. */
#pragma once

#include "bbcount/translate/instruction.h"
#include "bbcount/translate/instrument/stream.h"

enum stream_detail buffers_state(void);
bool buffers_is_guard(uint64_t address);
struct code_region buffers_region_at(uint64_t address, bool is_busy);

/* The guest is about to run, with the buffers empty. */
void buffers_begin(void);
/* The latest fragment was left at the guest's rip. With stretches, it must have been traced back.
 */
void buffers_cut(void);
/* The guest is outside any fragment. */
void buffers_deliver(void);
/* With the buffers empty: takes back all that the consumer has kept. */
void buffers_recall(void);
/* In the middle of a run, or between two, where the consumer may keep the batch. */
void buffers_deliver_and_go_on(void);

/* An instruction that the engine carries out. */
struct engine_step {
    const struct instruction *instruction;
    enum piece_ending ending;
    uint64_t time, stack_pointer, next_pc;
    const struct span *spans;
    size_t span_count;
};

/* With the buffers empty. */
void buffers_deliver_step(const struct engine_step *step);

/* Light. For the record that will be at the cursor; NULL if there is no room. */
struct stream_note *buffers_add_note(uint64_t cursor);
void buffers_drop_note(void);

/* These two are light. The first gives room for MOST_SPANS, or NULL; the second their word. */
struct span *buffers_room_for_spans(void);
uint64_t buffers_keep_spans(size_t count);
