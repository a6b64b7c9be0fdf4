/* Independent tasks on all the processors that we may use. Not for an engine, whose threads are the
 * guest's. */
#pragma once

#include <stddef.h>

typedef void parallel_task(void *context, size_t index);

/* Starts them in order, and returns when all have ended. The caller's thread takes part, so this
 * works where no other can be started. */
void run_in_parallel(parallel_task *task, void *context, size_t count);
