/* The functions of a module that may have no symbols, and those among which an ifunc's resolver
 * chooses. Addresses are as linked. */
#pragma once

#include "analyses/loaded_modules.h"
#include "stacks/code/instruction.h"
#include "stacks/code/unwind_table.h"
#include "support/intervals.h"

struct unwind_table *module_unwind_table(const struct loaded_module *module);
/* By the unwind table, or else by the symbols. */
bool module_function_at(const struct loaded_module *module, uint64_t address, struct interval *out);
/* Decodes the instruction at `instruction->next`. False at the function's end. */
bool decode_next_in(const struct loaded_module *module, struct interval function,
                    struct decoded *instruction);

/* Where a walk over a resolver's variants is. */
struct variants {
    struct interval resolver;
    struct decoded at;
};

struct variants variants_of(const struct loaded_module *module, uint64_t resolver);
/* The start of the next function whose address the resolver loads, or 0. One may come twice. */
uint64_t variants_next(const struct loaded_module *module, struct variants *variants);
