#include "stacks/names/scopes.h"

#include <dwarf.h>

#include "stacks/code/ranges.h"
#include "stacks/debug/function_scan.h"
#include "support/map.h"

#define NO_PARENT SIZE_MAX
#define CHILDREN_BETWEEN_MARKS 32

/* A unit, a function or an inlined call. */
struct scope {
    Dwarf_Die entry;
    size_t parent; /* Of an inlined call. */
    bool is_read;
    struct ranges inside; /* A unit's functions, or all the calls inlined in a function. */
};

/* Some of an entry's children, in order, as far as they have been passed. */
struct mark {
    uint64_t place;
    Dwarf_Die child;
};
typedef ARRAY(struct mark) mark_list;

struct scopes {
    struct debug_data *data;
    ARRAY(struct scope) all;
    struct ranges units;
    struct map marks; /* By the place of an entry with many children. */
};

static size_t add_scope(struct scopes *scopes, const Dwarf_Die *entry, size_t parent)
{
    ARRAY_PUSH(&scopes->all, (struct scope){.entry = *entry, .parent = parent});
    return scopes->all.count - 1;
}

/* Linkers leave the code that they drop described, at address 0 or 1. */
static void add_ranges(struct ranges *ranges, Dwarf_Die *entry, size_t scope)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        if (start > 1)
            ranges_add(ranges, start, end, scope);
    }
}

static bool has_code(Dwarf_Die *entry)
{
    return dwarf_hasattr(entry, DW_AT_low_pc) || dwarf_hasattr(entry, DW_AT_ranges);
}

static void index_units(struct scopes *scopes)
{
    FOR_EACH_UNIT(unit, scopes->data->dwarf) {
        if (has_code(unit))
            add_ranges(&scopes->units, unit, add_scope(scopes, unit, NO_PARENT));
    }
    ranges_sort(&scopes->units);
}

struct scopes *scopes_open(struct debug_data *data)
{
    if (!data->dwarf)
        return NULL;
    struct scopes *scopes = allocate(sizeof(*scopes));
    scopes->data = data;
    index_units(scopes);
    return scopes;
}

void scopes_close(struct scopes *scopes)
{
    if (!scopes)
        return;
    ARRAY_FOR_EACH(scope, &scopes->all)
        ranges_free(&scope->inside);
    ARRAY_FREE(&scopes->all);
    ranges_free(&scopes->units);
    MAP_FOR_EACH(entry, &scopes->marks) {
        free(((mark_list *)entry->value)->items);
        free((void *)entry->value);
    }
    map_free(&scopes->marks);
    free(scopes);
}

/* One pass over the entries inside a scope. */
struct walk {
    struct scopes *scopes;
    struct ranges found;
};

static bool collect_function(void *context, struct scanned_function *function)
{
    struct walk *walk = context;
    if (function->has_code && !function->is_inlined_call)
        add_ranges(&walk->found, &function->entry,
                   add_scope(walk->scopes, &function->entry, NO_PARENT));
    return true;
}

/* A call's ranges are added after those of the calls inside it, so the innermost wins. */
static void collect_inlined_calls(struct walk *walk, Dwarf_Die *parent, size_t caller,
                                  unsigned depth)
{
    if (depth == MAX_NESTING)
        return;
    FOR_EACH_CHILD(child, parent) {
        int tag = dwarf_tag(child);
        if (tag == DW_TAG_inlined_subroutine) {
            size_t call = add_scope(walk->scopes, child, caller);
            collect_inlined_calls(walk, child, call, depth + 1);
            add_ranges(&walk->found, child, call);
        } else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                   tag == DW_TAG_catch_block) {
            collect_inlined_calls(walk, child, caller, depth + 1);
        }
    }
}

static const struct range *find_inside(struct scopes *scopes, size_t scope, uint64_t address)
{
    if (!scopes->all.items[scope].is_read) {
        struct walk walk = {.scopes = scopes};
        Dwarf_Die entry = scopes->all.items[scope].entry;
        if (dwarf_tag(&entry) == DW_TAG_subprogram) {
            collect_inlined_calls(&walk, &entry, scope, 0);
        } else {
            entry = split_units_contents(&scopes->data->split, entry);
            scan_functions(&entry, collect_function, &walk);
        }
        ranges_sort(&walk.found);
        ranges_free(&scopes->all.items[scope].inside);
        scopes->all.items[scope].inside = walk.found;
        scopes->all.items[scope].is_read = true;
    }
    return ranges_find(&scopes->all.items[scope].inside, address);
}

bool scopes_unit_at(struct scopes *scopes, uint64_t address, Dwarf_Die *out)
{
    const struct range *unit = ranges_find(&scopes->units, address);
    if (unit)
        *out = scopes->all.items[unit->value].entry;
    return unit;
}

void scopes_at(struct scopes *scopes, uint64_t address, struct scope_chain *chain)
{
    chain->entries.count = 0;
    const struct range *unit = ranges_find(&scopes->units, address);
    chain->unit = unit ? scopes->all.items[unit->value].entry : (Dwarf_Die){0};
    if (!unit)
        return;
    const struct range *function = find_inside(scopes, unit->value, address);
    if (!function)
        return;
    const struct range *innermost = find_inside(scopes, function->value, address) ?: function;

    const struct scope *all = scopes->all.items;
    size_t depth = 0;
    for (size_t scope = innermost->value; scope != NO_PARENT; scope = all[scope].parent)
        depth++;
    ARRAY_RESERVE(&chain->entries, depth);
    chain->entries.count = depth;
    for (size_t scope = innermost->value; scope != NO_PARENT; scope = all[scope].parent)
        chain->entries.items[--depth] = all[scope].entry;
}

/* The child that holds an entry is the last one that does not start after it. */
bool scopes_child_towards(struct scopes *scopes, Dwarf_Die *parent, const Dwarf_Die *target,
                          Dwarf_Die *child)
{
    mark_list *marks = (mark_list *)map_get(&scopes->marks, (uint64_t)parent->addr);
    size_t passed = marks ? ARRAY_COUNT_UNTIL(marks, place, (uint64_t)target->addr) : 0;
    if (passed)
        *child = marks->items[passed - 1].child;
    else if (dwarf_child(parent, child) != 0)
        return false;
    Dwarf_Die next;
    for (size_t steps = 1; child->addr < target->addr && dwarf_siblingof(child, &next) == 0 &&
                           next.addr <= target->addr;
         steps++) {
        *child = next;
        if (steps % CHILDREN_BETWEEN_MARKS == 0) {
            marks = map_object(&scopes->marks, (uint64_t)parent->addr, sizeof(*marks));
            ARRAY_PUSH(marks, (struct mark){(uint64_t)next.addr, next});
        }
    }
    return child->addr < target->addr;
}

/* One in several parts lists first the part that it is entered by. */
uint64_t scope_start(Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    if (dwarf_entrypc(entry, &start) == 0 || dwarf_ranges(entry, 0, &base, &start, &end) > 0)
        return start;
    return 0;
}

struct call_walk {
    inlined_call_visitor *visit;
    void *context;
};

/* The calls in a function that the linker dropped have addresses near 0, where other code may be.
 */
static bool visit_if_call(void *context, struct scanned_function *function)
{
    struct call_walk *walk = context;
    if (!function->has_code)
        return true;
    uint64_t address = scope_start(&function->entry);
    if (function->is_inlined_call && address > 1)
        walk->visit(walk->context, &function->entry, address);
    return function->is_inlined_call || address > 1;
}

void scopes_visit_inlined_calls(struct scopes *scopes, inlined_call_visitor *visit, void *context)
{
    for (size_t index = 0; index < scopes->all.count; index++) {
        Dwarf_Die entry = scopes->all.items[index].entry;
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine)
            continue;
        entry = split_units_contents(&scopes->data->split, entry);
        scan_functions(&entry, visit_if_call, &(struct call_walk){visit, context});
    }
}
