/* Passes the guest from fragment to fragment, translating them on the way, until something needs
 * the rest of the engine. */
#pragma once

#include "bbcount/translate/run.h"
#include "bbcount/translate/translation.h"

/* What the dispatcher returns for. */
enum need {
    NEED_NOTHING, /* It has paused. */
    NEED_FETCH_FAULT,
    NEED_SYSCALL,
    NEED_ENGINE,
    NEED_BREAKPOINT,
    NEED_REMOVAL,        /* Of the stale fragment that owns `exit`. */
    NEED_PROTECTION,     /* Of the page on which the owner of `exit` starts: see watch_retry. */
    NEED_FAULT_LOCATED,  /* At `fault_code`. */
    NEED_BRANCH_LOCATED, /* At MACHINE->source: its target is not canonical. */
};

/* One run. `guest` is up to date whenever the dispatcher returns, unless it needs something
 * located; until then it counts only the blocks that were paid for. */
struct dispatch {
    uint64_t limit, enough;
    bool one_instruction;
    void (*pass_breakpoint)(void); /* See run_blocks_passing. */

    bool may_pause;     /* The guest has made progress, and its flags are its own. */
    uint32_t exit;      /* The one just taken, if it can be linked or resumed; otherwise 0. */
    struct entry entry; /* How the guest came to where it is, and so the fragment that it needs. */
    uint32_t fault_code;
    struct fault fault;
};

enum need dispatch(struct dispatch *run);
/* Goes on from where the guest is, with nothing left to link or resume. */
void dispatch_from_engine(struct dispatch *run, bool past_breakpoint);
/* The same, after bringing the guest to a mark. */
void dispatch_from_mark(struct dispatch *run, struct mark mark);
/* Light, and for machine_leave. Passes a breakpoint if that is what the exit is for, and gives the
 * code at which to go on; otherwise 0. The counters keep their grant, and as nothing returns, the
 * processor still predicts the returns of paired calls. */
uint32_t dispatch_go_on(void);
/* Light. The guest's position, while translated code is interrupted at that point. */
struct position dispatch_position(struct entry at);
