/* Swaps the parts of the processor's state that the engine's C code and the guest both use, other
 * than the integer registers: vectors, x87 and the segment bases. All of this is light. */
#pragma once

#include "bbcount/guest/cpu.h"

void context_prepare(void);
/* From here to context_leave_guest only light code may run: see dispatch.c. */
void context_enter_guest(struct cpu *cpu);
void context_leave_guest(struct cpu *cpu);
