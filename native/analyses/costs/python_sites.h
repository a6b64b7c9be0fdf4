/* Finds the places at which CPython changes its current frame, and takes a glimpse just after each.
 *
 * A call from Python to Python makes no native call, and a stripped build has no names for such
 * places. So each instruction whose bytes look like the store gets a probe, and is kept or dropped
 * by where it writes the first time that it runs. */
#pragma once

#include "bbcount/guest/cpu.h"
#include "stacks/python/interpreters.h"

typedef void python_site_handler(struct interpreter *interpreter,
                                 const struct registers *registers);

/* That is at the last instruction of the store's block, when the links are whole again. The handler
 * runs there if the glimpse fails. */
void python_sites_find(struct interpreter *interpreter, python_site_handler *handler);
/* Before 3.13 the current frame is in a _PyCFrame, a local variable of the evaluator. This tells
 * where, for one call of it. `slot` is that of its return address. */
void python_sites_note_c_frame(struct interpreter *interpreter, uint64_t c_frame,
                               uint64_t stack_pointer, uint64_t slot);
/* For code that has gone. */
void python_sites_forget(uint64_t start, uint64_t end);
/* Whether the instruction lies after such a store, and not after its glimpse. */
bool python_sites_await_probe(uint64_t address);
