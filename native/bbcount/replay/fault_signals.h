/* The signals that instructions raise. */
#pragma once

#include "replaylog/log.h"

/* From now on the guest's stop its run, and the engine's own end the process. */
void fault_signals_catch(void);
bool ended_by_fault(const struct log_process *process);
