/* What the guest's code belongs to. The controller is asked once for each function. */
#pragma once

#include "analyses/costs/ledger.h"
#include "analyses/loaded_modules.h"

struct level {
    struct account *account;
    unsigned marks;
};

/* Equal scopes have equal pointers, which last. */
struct scope {
    uint32_t number;   /* From 1. */
    uint32_t function; /* From 1. Its inlined code and its parts have the same. */
    uint32_t depth;
    bool is_stub;
    struct level levels[]; /* The function, then those inlined there, inward. */
};

/* What is at an address. */
struct spot {
    const struct scope *scope;
    struct code_place place;
    uint64_t address;
    uint64_t room; /* How many bytes from here on are sure to have the same scope. */
    bool is_entry;
    bool takes_over_loop; /* From an interpreter, in the middle of a call. */
};

struct spot scopes_find(uint64_t address);
/* Whether all of it is in files, and known. Finding it then changes nothing, on any thread. */
bool scopes_cover(uint64_t start, uint64_t end);
/* Known code around the address that keeps its scope while it is mapped. It may be empty.
 */
struct code_region scopes_region_at(uint64_t address);
/* Makes scopes_learn include the address, if it is not known. One question is cheaper than many. */
void scopes_want(uint64_t address);
void scopes_learn(void);
/* Asks for that of a function that is in no ELF file, and for the number of its module unless that
 * is NULL. */
struct scope *scopes_of_label(const char *label, uint64_t place, uint64_t *module);
/* What is known of a module lasts, for when the same file is at the same address again. */
void scopes_add_module(struct loaded_module *module);
void scopes_remove_module(struct loaded_module *module);
