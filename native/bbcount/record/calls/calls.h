/* Records the guest's system calls. The SYSCALL event is logged before a call is handled and the
 * RETURN event after, so a handler logs effects only. Most calls need nothing but their row in
 * kernel/table.h; an irregular one has a handler, in the file for its family. */
#pragma once

#include "bbcount/guest/cpu.h"
#include "bbcount/kernel/table.h"
#include "bbcount/record/core/handler.h"
#include "bbcount/record/core/thread.h"

/* Logs the result. `rax` is what the guest called with, and has again for a restart. */
void call_end(uint64_t rax, unsigned length, int64_t result);

extern call_family memory_calls;
extern call_family page_calls;
extern call_family rseq_calls;
extern call_family descriptor_calls;
extern call_family passing_calls;
extern call_family procfs_calls;
extern call_family served_file_calls; /* These go by the table for any other descriptor. */
extern call_family irregular_calls;
extern call_family signal_calls;
extern call_family thread_calls;
extern call_family process_calls;
extern call_family isolation_calls;
extern call_family ptrace_calls;
extern call_family aio_calls;
extern call_family ring_calls;
extern call_family seccomp_calls;

/* The row that is all there is to a call on an ordinary descriptor, whatever its arguments; or
 * NULL. */
const struct syscall_row *call_plain_row(uint64_t number);

/* Light. For a call of `descriptor_calls`: false if its handler would only go by the table. */
bool descriptor_call_needs_handler(const struct syscall *call);

/* Gives the call to its handler or, if it has none, to call_by_table. */
int64_t call_record(const struct syscall *call);

/* Makes the call as its row describes it, and logs what it wrote to memory and what it sent out.
 * A call that the table lacks gets a warning and is not made. If the call can block, other threads
 * run meanwhile, and the result may be RESULT_RESTART. */
int64_t call_by_table(const struct syscall *call);
/* The same, for a handler that knows a better row. */
int64_t call_by_row(const struct syscall *call, const struct syscall_row *row);
