/* Keeps translations from one process of a replay for the next.
 *
 * Those of a file's code that is still as it was mapped stay in the cache, linked as they are, and
 * are *awaited*. If the next process maps the same code there, they are its own. If it can execute
 * anything else there, they are removed. A jump there before either is a fault in the recording,
 * and all that are awaited go before any fault. */
#pragma once

#include "replaylog/log.h"
#include "replaylog/records.h"

/* Before each process. */
void kept_code_prepare(void);
/* As an executed process begins: chooses how to translate, if the runs of its program may follow.
 */
void kept_code_plan(const struct log *log, const struct log_process *process);
/* After an effect that changes the guest's mappings. */
void kept_code_follow(const struct record *effect);
void kept_code_stop_awaiting(void);
/* Before the guest's memory is released. */
void kept_code_end_process(void);
