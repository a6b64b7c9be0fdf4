/* Where the translator and the replay call out to the instrumentation in instrument/: the stream
 * and watchpoints. While both are off, as they are while recording, none of this does
 * anything. */
#pragma once

#include "bbcount/guest/memory.h"
#include "bbcount/translate/dispatch.h"

/* Whether translations are instrumented. Only instrument_prepare changes it. */
extern bool is_instrumented;
/* Whether that keeps borrowed registers that paired calls need. */
extern bool prevents_pairs;

/* Comes before each run of a replay. */
void instrument_prepare(void);
/* Comes before a replay applies an event, or returns to its caller. */
void instrument_pause(void);

/* The calls below are for instrumented runs only. */

void instrument_end_run(const struct dispatch *run, const struct run_result *result);
/* Light. For a fault of alignment in translated code: if it is the stream's own store, makes that,
 * moves the context past it and returns true. */
bool instrument_finish_store(ucontext_t *context);
/* For NEED_FAULT_LOCATED. True if it was the instrumentation's own, and the run can go on. */
bool instrument_take_fault(struct dispatch *run);
/* The guest has left the fragment that has this code before its end, and will not go back. */
void instrument_cut(uint32_t code);
void instrument_cut_by_fault(void);
/* In place of emulate. */
bool instrument_emulate(struct dispatch *run, const struct instruction *instruction,
                        struct run_result *result);
/* The emulation has touched this. */
void instrument_touch(uint64_t address, size_t size, enum access_kind kind);

/* The replay is about to move the guest past the system call, input or trap at rip. */
void instrument_pass_instruction(void);
/* The log is about to change this. */
void instrument_effect(uint64_t address, uint64_t size);
