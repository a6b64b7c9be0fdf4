/* Records the simplest system calls while the processor still holds the guest's state, straight
 * from the dispatcher: those whose paths and buffers are in ordinary memory, which the thread makes
 * without giving up its turn, and the vDSO's clock_gettime. The log is the same as calls.h would
 * write. */
#pragma once

#include <stdbool.h>

/* For run_serve_calls. Light. */
bool quick_call_record(void);

/* Until each suspension has been ended, only the vDSO's calls are quick. */
void quick_calls_suspend(void);
void quick_calls_resume(void);
