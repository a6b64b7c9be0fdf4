/* Finds in a module's debug information the function at an address, and those inlined into it
 * there. A unit, and then a function, is indexed when an address first falls in it; no
 * .debug_aranges is needed. */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/debug/debug_data.h"

/* How deep entries are followed. */
#define MAX_NESTING 1000

#define FOR_EACH_CHILD(child, parent)                                                       \
    for (Dwarf_Die entry, *child = dwarf_child(parent, &entry) == 0 ? &entry : NULL; child; \
         child = dwarf_siblingof(child, child) == 0 ? child : NULL)

/* From the function inward. */
struct scope_chain {
    ARRAY(Dwarf_Die) entries;
    Dwarf_Die unit; /* Zeroed if no unit holds the address. */
};

struct scopes;

/* The data must outlast the result, which is NULL if it has no DWARF. */
struct scopes *scopes_open(struct debug_data *data);
void scopes_close(struct scopes *scopes);

/* False if no unit holds the address. */
bool scopes_unit_at(struct scopes *scopes, uint64_t address, Dwarf_Die *out);
/* Replaces the chain's entries: with none if no function is described there. */
void scopes_at(struct scopes *scopes, uint64_t address, struct scope_chain *chain);

/* Entries have no link to their parent, so this is the way from a unit to one of them. False if the
 * target is a child itself. */
bool scopes_child_towards(struct scopes *scopes, Dwarf_Die *parent, const Dwarf_Die *target,
                          Dwarf_Die *child);

/* Gets an inlined call, and the address at which it is entered. */
typedef void inlined_call_visitor(void *context, Dwarf_Die *call, uint64_t address);
/* Reads all the debug information, and keeps nothing. */
void scopes_visit_inlined_calls(struct scopes *scopes, inlined_call_visitor *visit, void *context);
/* Where a function or an inlined call is entered; 0 if it has no code. */
uint64_t scope_start(Dwarf_Die *entry);
