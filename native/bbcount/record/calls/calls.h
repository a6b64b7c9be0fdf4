/* Records the guest's system calls. The SYSCALL event is logged before a call is handled and the
 * RETURN event after, so a handler logs effects only. Most calls need nothing but their row in
 * kernel/table.h; an irregular one has a handler, in the file for its family. */
#pragma once

#include "bbcount/kernel/table.h"

/* Returns the guest's result. */
typedef int64_t call_handler(const struct syscall *call);

/* A family's handlers, indexed by call number. */
#define CALL_NUMBER_LIMIT 512
typedef call_handler *const call_family[CALL_NUMBER_LIMIT];

extern call_family memory_calls;
extern call_family descriptor_calls;
extern call_family procfs_calls;
extern call_family irregular_calls;
extern call_family signal_calls;
extern call_family thread_calls;
extern call_family process_calls;

/* Gives the call to its handler or, if it has none, to call_by_table. */
int64_t call_record(const struct syscall *call);

/* Makes the call as its row describes it, and logs what it wrote to memory and what it sent out.
 * A call that the table lacks gets a warning and is not made. If the call can block, other threads
 * run meanwhile, and the result may be RESULT_RESTART. */
int64_t call_by_table(const struct syscall *call);
/* The same, for a handler that knows a better row. */
int64_t call_by_row(const struct syscall *call, const struct syscall_row *row);
