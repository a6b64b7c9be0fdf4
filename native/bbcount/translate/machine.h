/* The engine's window: the data that translated code uses, and the code cache. Only one guest
 * thread runs at a time, so all of it is at fixed addresses and no register is taken from the
 * guest. Assembly includes this file too. */
#pragma once

#include "bbcount/guest/layout.h"

/* AMD's data caches cannot hold two lines whose addresses have the same hash of bits 12 to 27. A
 * round address has the hash of the top of the guest's stack, which slows some programs fivefold.
 */
#define MACHINE_START (ENGINE_WINDOW_START + 0xb5000)
#define MACHINE_SPILLS (MACHINE_START + 0x40)
#define MACHINE_EXIT (MACHINE_START + 0xc0)
#define MACHINE_TARGET (MACHINE_START + 0xc8)
#define MACHINE_ENGINE_STACK (MACHINE_START + 0xd0)
#define MACHINE_REGISTERS (MACHINE_START + 0xd8)

/* For each sum of a target's low 16 bits and a *column*, the first fragment that an indirect branch
 * tries. The column tells the debt that the branch leaves, and whether it is a paired call. */
#define BRANCH_TABLE ENGINE_WINDOW_START
#define BRANCH_TABLE_ENTRIES 0x10010
#define FIRST_VIRTUAL_COLUMN 12
/* What an indirect branch leaves if it can: one debt, so that its targets need few versions. */
#define INDIRECT_DEBT 1

/* One stub for each exit, through which translated code returns to the dispatcher. */
#define STUBS_START (ENGINE_WINDOW_START + 0x100000)
#define STUB_BYTES 16
#define MISS_STUB (STUBS_START + EXIT_NUMBER_MISS * STUB_BYTES)
#define SEARCH_STUB (STUBS_START + EXIT_NUMBER_SEARCH * STUB_BYTES)
#define STRAY_STUB (STUBS_START + EXIT_NUMBER_STRAY * STUB_BYTES)

#define STORE_START (ENGINE_WINDOW_START + 0x2000000)
#define CODE_START (ENGINE_WINDOW_START + 0x8000000)
#define HOT_CODE_START (ENGINE_WINDOW_START + 0xd000000)
#define CODE_END (ENGINE_WINDOW_END - 0x200000)
#define FILTERS_START CODE_END /* See instrument/watchpoints.h. */

/* Exit numbers that no fragment owns. */
#define EXIT_NUMBER_NONE 0
#define EXIT_NUMBER_MISS 1
#define EXIT_NUMBER_FAULT 2
#define EXIT_NUMBER_STRAY 3
#define EXIT_NUMBER_INTERRUPTED 4
#define EXIT_NUMBER_SEARCH 5
#define EXIT_NUMBER_FIRST 6

#ifndef __ASSEMBLER__

#include <stddef.h>

#include "bbcount/guest/cpu.h"

/* Blocks are counted down from a grant. One counter would make every update wait for the one
 * before, so they are spread over several. Each keeps its value in its low 24 bits and has run out
 * when its top byte is set, which anybody may do at any moment to get the guest's attention. */
#define COLD_COUNTERS 4
#define HOT_COUNTERS 12
#define COUNTER_COUNT (COLD_COUNTERS + HOT_COUNTERS)

union counter {
    int32_t word;
    struct {
        uint8_t value[3];
        uint8_t top;
    };
};

/* The latest indirect branch. */
union branch_source {
    uint32_t word;
    struct {
        uint32_t offset : 28; /* From CODE_START. */
        uint32_t column : 4;
    };
};

struct machine {
    volatile union counter counters[COUNTER_COUNT];
    uint64_t spills[16]; /* Guest registers that translated code has borrowed, by number. */
    uint32_t exit;       /* The number of the exit just taken. */
    union branch_source source;
    uint64_t target; /* Where an indirect branch that missed was going. */
    uint64_t engine_stack;
    struct registers *registers;
    void (*leave)(void), (*miss)(void), (*stray)(void), (*search)(void);
    uint64_t landings[256];        /* See pairs.h. */
    volatile bool heeds_spin_hint; /* See run_heed_spin_hint. */
};

#define MACHINE ((struct machine *)MACHINE_START)

_Static_assert(MACHINE_START + offsetof(struct machine, spills) == MACHINE_SPILLS, "");
_Static_assert(MACHINE_START + offsetof(struct machine, exit) == MACHINE_EXIT, "");
_Static_assert(MACHINE_START + offsetof(struct machine, target) == MACHINE_TARGET, "");
_Static_assert(MACHINE_START + offsetof(struct machine, engine_stack) == MACHINE_ENGINE_STACK, "");
_Static_assert(MACHINE_START + offsetof(struct machine, registers) == MACHINE_REGISTERS, "");

static inline uint64_t *landing_slot(uint64_t return_address)
{
    return &MACHINE->landings[(uint8_t)return_address];
}

/* Runs translated code on the integer registers and flags in MACHINE->registers, until an exit. */
void machine_enter(uint64_t code);
/* Where exits go, with every register the guest's. It asks dispatch_go_on before it returns. */
void machine_leave(void);
/* Where an indirect branch goes when it finds no fragment: r11 is its target, and r11 and rcx are
 * spilled. */
void machine_miss(void);
/* Where it goes first if its chain is crowded (links.h). */
void machine_search(void);
/* Where a paired return goes when its slot holds no landing, and when it holds the wrong one. */
void machine_no_landing(void);
void machine_stray(void);

#endif
