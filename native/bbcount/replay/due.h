/* Compares where the guest is with the event that is due next. */
#pragma once

#include "bbcount/replay/replay.h"
#include "bbcount/translate/run.h"

/* Whether it is of this kind, and comes in or just before the guest's block. */
bool is_due(enum record_kind kind);
/* Whether the guest would run past the event, so that its block must be stepped through. */
bool needs_stop(const struct record *event);
bool is_at_recorded_fault(void);
bool is_at_split(void);
/* Of its block. */
bool is_at_last_instruction(void);

/* As run_instruction, with the fault that the recording has there. */
struct run_result run_one_instruction(void);
/* Checks that the guest stopped for the next event, if it stopped for any. */
struct error *check_stop(struct run_result *result);
