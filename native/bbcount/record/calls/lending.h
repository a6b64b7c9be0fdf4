/* Prepares what a call's arguments point to: the kernel can read it in lazy mappings (see
 * memory/lazy.h), and a replay has it in shadowed ones. Bulk inputs are left to sending.h where
 * they need a copy, and what the kernel writes to scratch.h. */
#pragma once

#include "bbcount/kernel/table.h"

/* Comes before the call's event, as a forked child has none of that event's effects. */
void lending_begin(const struct syscall *call);
/* Light. Whether the kernel can read this short structure, and what it points to, as they are. */
bool lending_is_needless(uint64_t address, uint64_t size);
/* Whether the process has lazy mappings and the call may let other threads run, which would find
 * lent pages open. */
bool lending_is_unsafe(const struct syscall_row *row);
