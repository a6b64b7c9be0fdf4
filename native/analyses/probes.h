/* Calls an analysis when the guest reaches an address, or returns from a call. The guest cannot
 * tell. A handler may add probes, and look at the guest, whose instruction at rip has yet to run.
 * One that computes with `long double` must first call context_take_x87.
 */
#pragma once

#include "analyses/loaded_modules.h"
#include "bbcount/guest/cpu.h"

/* Tells one call from another, though not from those that it makes as tail calls. */
struct call_frame {
    uint64_t stack_pointer, return_address; /* The former points to the latter. */
};

/* These two are for a function's first instruction. Arguments count from 1, and others are 0. */
struct call_frame call_frame_at(const struct registers *registers);
uint64_t call_argument(const struct registers *registers, unsigned number);
bool is_same_frame(struct call_frame one, struct call_frame other);
/* False once the stack has been used again, as after an exception or a long jump. */
bool call_frame_is_intact(struct call_frame frame);

typedef void probe_handler(void *context, const struct registers *registers);

/* Those at one address run in the order in which they were added. */
void probe_add(uint64_t address, probe_handler *handler, void *context);
/* Drops all at the address, which no call may return to. A handler may drop its own. */
void probe_remove(uint64_t address);
/* Drops only this one, for an address that calls may return to. */
void probe_drop(uint64_t address, probe_handler *handler);
/* At the start of a module's function, if it has one with that symbol. */
void probe_function(const struct loaded_module *module, const char *name, probe_handler *handler);
/* 0 if it has none. */
uint64_t address_of_function(const struct loaded_module *module, const char *name);

/* For a probe at a function's first instruction: the handler runs once, when that call has
 * returned, before any probe at the return address. After tail calls, the innermost comes first.
 *
 * A call that is left by longjmp or an exception may never be reported. Once another probed call is
 * seen to take its place on the stack, it is reported with NULL for the registers. */
void probe_return(const struct registers *registers, probe_handler *handler, void *context);

/* For a stack that the guest has moved: its calls are awaited at their new places. `moved` gets the
 * context of each that has this handler. */
void probe_move_returns(uint64_t low, uint64_t high, uint64_t distance, probe_handler *handler,
                        void (*moved)(void *context, uint64_t distance));

/* For analysis.c. */
void probes_run(const struct registers *registers);
void probes_remove_range(uint64_t start, uint64_t end);
