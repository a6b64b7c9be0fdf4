/* Translates one fragment: a block, or as much of one as fits before something that the engine must
 * handle. The result depends only on the spec, the guest's bytes and the breakpoints, so
 * translating again is how a place in the cache is traced back to the guest.
 *
 * Counting. Translated code pays for the blocks that it completes by subtracting from a counter,
 * where the guest's flags are about to be overwritten anyway. A block that does not pay leaves its
 * debt to the next one, which is translated once for each amount that it inherits. So at any point
 * the number of completed blocks is what has been paid plus a `debt` that is known statically. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bbcount/translate/instruction.h"

/* No fragment inherits more. */
#define MAX_DEBT 10

enum entry_mode {
    ENTRY_LINKED,     /* Counts, and runs on into other fragments. */
    ENTRY_QUIET,      /* The same, within a stretch of the stream: see instrument/records.h. */
    ENTRY_CALLED,     /* The same, entered by a paired call: rcx is spilled, and holds rsp. */
    ENTRY_VIRTUAL,    /* The same, by a paired call through the branch table: rsp is spilled. */
    ENTRY_INDIRECT,   /* The same, by a jump through the branch table. */
    ENTRY_BLOCK,      /* Returns to the dispatcher at its end, which counts. */
    ENTRY_INSTRUCTION /* The same for one instruction. */
};

/* A point in the guest's code, and how translated code gets there. */
struct entry {
    int64_t pc : 51;      /* Signed, as canonical addresses are. */
    int64_t debt : 5;     /* -1 after the block has been paid for in advance. */
    uint64_t version : 3; /* A weaver's choice of code. The engine and indirect branches give 0. */
    uint64_t inside_block : 1;
    uint64_t mode : 3;
    uint64_t past_breakpoint : 1; /* One at `pc` is ignored. */
};

static inline bool is_same_entry(struct entry a, struct entry b)
{
    return a.pc == b.pc && a.debt == b.debt && a.inside_block == b.inside_block &&
           a.mode == b.mode && a.past_breakpoint == b.past_breakpoint && a.version == b.version;
}

static inline bool is_chained(struct entry entry)
{
    return entry.mode == ENTRY_VIRTUAL || entry.mode == ENTRY_INDIRECT;
}

enum exit_kind {
    EXIT_DIRECT,  /* To another fragment. */
    EXIT_COUNTER, /* A counter ran out. The flags may be lost, but are not needed. */
    EXIT_ENGINE,  /* At an instruction that is left to the engine. */
    EXIT_SYSCALL, /* At the plain, two-byte form of that instruction. */
    EXIT_MISS,    /* An indirect branch that looks for no fragment. */
    EXIT_BREAKPOINT,
    EXIT_SPIN_HINT, /* After a `pause`. */
    EXIT_STALE,     /* The guest's bytes are no longer those that were translated. */
};

/* A jump out of the fragment, yet to be aimed. */
struct translated_exit {
    enum exit_kind kind;
    struct entry to;
    uint16_t jump_end; /* Its last four bytes are the displacement. */
    uint16_t spilled;
    bool conditional;
};

/* From `offset` on, the guest is at `at`, once the `spilled` registers (a bit for each) are taken
 * from their slots and `stack_shift` is taken off rsp. */
struct mark {
    struct entry at;
    uint16_t offset;
    uint16_t spilled;
    int32_t stack_shift;
    bool is_site; /* See sites.h. */
};

#define SYSCALL_BYTES 2
#define FRAGMENT_INSTRUCTIONS 48
#define FRAGMENT_CODE_BYTES 32768
#define FRAGMENT_EXITS (5 + 4 * FRAGMENT_INSTRUCTIONS) /* All but 5 are a weaver's. */

/* What to translate, and how. */
struct fragment_spec {
    struct entry entry;
    uint32_t address;    /* Where the code will be. */
    uint8_t direct_debt; /* What it should leave to a direct successor, if it can do so cheaply. */
    uint8_t counter;
    bool checked : 1; /* Compare the guest's bytes on every entry: they can change unannounced. */
    bool splits_indirect : 1; /* See is_split_off. */
    bool pairs_calls : 1;     /* See pairs.h. */

    /* The first translation settles these, so that later ones depend on no bytes beyond. */
    bool before_indirect : 1;
    bool starts_stretch : 1, may_end_stretch : 1; /* See instrument/records.h. */
    uint8_t instructions;                         /* 0 for as many as fit. */

    int32_t predicted; /* How far from the entry an indirect branch is expected to go, or 0. */
    uint32_t sites;    /* A bit for each instruction that is one. Also settled at first. */
};

/* Whether an instruction of this kind gets a fragment of its own, which predicts its target. */
static inline bool is_split_off(const struct fragment_spec *spec, enum instruction_kind kind)
{
    return spec->splits_indirect && (spec->pairs_calls ? kind == INSTRUCTION_INDIRECT_JUMP
                                                       : kind >= INSTRUCTION_INDIRECT_JUMP);
}

struct translation {
    struct fragment_spec spec;
    bool is_retraced; /* It is only made to find a place in the cache. */
    enum instruction_kind last_kind;
    int debt_left; /* At the end of the block. */
    uint16_t guest_size;
    uint16_t size;
    uint8_t code[FRAGMENT_CODE_BYTES];
    size_t exit_count;
    struct translated_exit exits[FRAGMENT_EXITS];
    size_t mark_count;
    struct mark marks[6 * FRAGMENT_INSTRUCTIONS + 16];
};

/* Light. False if the first instruction cannot be fetched or decoded. */
bool translate(struct translation *translation);

/* A chained fragment starts with a jump to the next fragment of its chain, which it takes if r11
 * is not its pc. It is entered just after that jump. */
#define CHAIN_JUMP_BYTES 5

/* From now on, a `pause` leaves linked code whenever MACHINE->heeds_spin_hint is set. */
void translation_offer_spin_hints(void);

/* Concerns later translations only. */
void translation_set_breakpoint(uint64_t address, bool enabled);
bool translation_has_breakpoint(uint64_t address);
/* A fragment starts at such an address too, but only to take a note: see instrument/stream.h. */
void translation_set_note(uint64_t address, bool enabled);
bool translation_has_note(uint64_t address);
/* The addresses of both are the keys. */
const struct map *translation_breakpoints(void);
