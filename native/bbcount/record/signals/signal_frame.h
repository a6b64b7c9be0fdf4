/* The frame in which the kernel saves a thread's state for a signal handler, built and read by the
 * engine so that it holds the guest's own context. Both log all that they change. */
#pragma once

#include "bbcount/record/signals/catcher.h"
#include "bbcount/translate/run.h"

/* Enters the handler. `fault` is NULL for a signal that is none. False if the stack is no good. */
bool signal_frame_push(const struct signal_action *action, const siginfo_t *info,
                       const struct fault *fault);
/* rt_sigreturn: restores registers, mask and alternate stack. False if the frame is no good. */
bool signal_frame_pop(void);

/* What sigaltstack does, for the running thread at this stack pointer. */
stack_t alternate_stack_get(uint64_t stack_pointer);
int alternate_stack_set(stack_t stack, uint64_t stack_pointer);
