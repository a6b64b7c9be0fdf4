/* Swaps the parts of the processor's state that the engine's C code and the guest both use, other
 * than the integer registers: vectors, x87 and the segment bases.
 *
 * A swap takes 50 to 200 ns, so the dispatcher and what it calls are *light*: they run while the
 * processor still holds the guest's state. The build keeps the compiler from using vectors or the
 * FS base in their files, and they call context_use_engine before any library.
 * tests/test_light_code.py checks the result. */
#pragma once

#include "bbcount/guest/cpu.h"

void context_prepare(void);
/* Each does nothing if that is the case already. */
void context_use_guest(struct cpu *cpu);
void context_use_engine(void);
/* For a probe, after which the same thread goes on. It takes a third of the time if the guest has
 * ever used the x87. context_save_x87 must then come before anything else uses the x87, reads or
 * changes the guest's vectors, or runs another thread. */
void context_use_engine_without_x87(void);
void context_save_x87(void);
/* Before the engine computes with `long double` or prints a real number. Until then the x87 has the
 * guest's rounding, precision, traps and stack. */
void context_take_x87(void);
/* While the engine's state is in use: translated code gets this GS base, or with 0 the guest's. */
void context_borrow_gs(uint64_t base);
