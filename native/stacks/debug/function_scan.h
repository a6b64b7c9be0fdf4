/* Finds all the functions and inlined calls in a unit, however they are nested. They are few among
 * millions of entries, and libdw takes a lock and a hash lookup for each that it passes. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

struct scanned_function {
    Dwarf_Die entry;
    size_t depth; /* How many functions and inlined calls it is in. */
    bool is_inlined_call;
    bool has_code; /* Whether the entry itself gives any address. */
};

/* Gives whether to go on to those inside it. */
typedef bool function_visitor(void *context, struct scanned_function *function);

/* In their order. It ends early at a damaged entry. */
void scan_functions(Dwarf_Die *unit, function_visitor *visit, void *context);
