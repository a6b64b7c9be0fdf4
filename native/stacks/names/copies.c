#include "stacks/names/copies.h"

#include "stacks/debug/function_scan.h"
#include "stacks/names/declarations.h"
#include "stacks/names/scopes.h"

struct reading {
    struct copies *copies;
    uint32_t bare_count;
    ARRAY(Dwarf_Die) outer; /* The latest function, and those that it is in. */
};

void copies_free(struct copies *copies)
{
    MAP_FOR_EACH(entry, &copies->functions)
        free((void *)entry->value);
    map_free(&copies->functions);
    map_free(&copies->units);
}

static struct function_copies *known_of(struct copies *copies, Dwarf_Die *entry)
{
    uint64_t key = (uint64_t)declaration_of(*entry).addr;
    if (!map_get(&copies->functions, key))
        map_put(&copies->functions, key, (uint64_t)allocate(sizeof(struct function_copies)));
    return (struct function_copies *)map_get(&copies->functions, key);
}

static bool read_function(void *context, struct scanned_function *function)
{
    struct reading *reading = context;
    Dwarf_Die *entry = &function->entry;
    /* Linkers leave the code that they drop described, at address 0 or 1. */
    if (!function->is_inlined_call && function->has_code && scope_start(entry) > 1)
        known_of(reading->copies, entry)->start = scope_start(entry);
    reading->outer.count = function->depth;
    if (function->is_inlined_call && function->depth && is_bare_call_operator(entry)) {
        struct function_copies *known = known_of(reading->copies, entry);
        if (!known->number) {
            known->first_caller = reading->outer.items[function->depth - 1];
            known->number = ++reading->bare_count;
        }
    }
    ARRAY_PUSH(&reading->outer, *entry);
    return true;
}

struct function_copies copies_of(struct copies *copies, Dwarf_Die *call)
{
    Dwarf_Die unit;
    if (dwarf_diecu(call, &unit, NULL, NULL) && !map_get(&copies->units, (uint64_t)unit.addr)) {
        map_put(&copies->units, (uint64_t)unit.addr, true);
        struct reading reading = {.copies = copies};
        scan_functions(&unit, read_function, &reading);
        ARRAY_FREE(&reading.outer);
    }
    return *known_of(copies, call);
}
