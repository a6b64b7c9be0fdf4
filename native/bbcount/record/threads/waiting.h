/* How a recorded thread makes a call that may take long. One thread at a time holds the turn: only
 * it runs guest code, uses the C library or touches the engine's state. */
#pragma once

#include "bbcount/guest/syscall.h"

/* Whether other threads exist, which would run during call_waiting. The kernel must then not write
 * to guest memory in it, as they would see the bytes at a time that the log does not hold. */
bool others_may_run(void);

/* Makes the call without the turn, and takes the turn back. Returns RESULT_RESTART if a signal
 * for the guest came first, or the kernel would restart the call after the guest's handler.
 * `signal_mask` is the mask that the call itself puts in force while it waits, or NULL. */
int64_t call_waiting(const struct syscall *call, const uint64_t *signal_mask);
/* The rest of that, after a first try that began at this stamp. */
int64_t call_keep_waiting(const struct syscall *call, const uint64_t *signal_mask, int64_t result,
                          uint64_t began_at);
/* For a call with this result that nothing of the guest's has interrupted: whether notice to leave
 * has. It must then give RESULT_RESTART. */
bool call_is_cut_off(int64_t result, uint64_t began_at);
