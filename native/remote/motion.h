/* What GDB's steps and continues mean in a recording, in both directions.
 *
 * Threads run in their recorded order whatever GDB asks for. So a step of one thread runs the
 * others until it has had its turn, and "only this thread" means that the others pass their
 * breakpoints without stopping. */
#pragma once

#include "remote/request.h"
#include "remote/timeline.h"
#include "remote/turns.h"

struct motion {
    struct timeline *timeline;
    struct turns turns;
    struct map breakpoints; /* Keyed by address. */
    /* To pass a breakpoint, GDB steps one thread alone. Backwards from the start of a turn, that
     * step crosses other threads' turns, so the same command goes on from where it began, which is
     * kept here. Its time is 0 otherwise, and must be made 0 for each new command. */
    struct position detour_origin;
    ARRAY(struct position) block; /* The first positions of the block last entered backwards. */
};

/* Why a move ended. */
enum halt {
    HALT_STEPPED,    /* The thread that was asked to step has done so. */
    HALT_BREAKPOINT, /* In the running thread. */
    HALT_START,
    HALT_END,
};

/* A step must name its thread. Errors are as in timeline.h. */
struct error *motion_forwards(struct motion *motion, const struct resumption *how, enum halt *halt);
struct error *motion_backwards(struct motion *motion, const struct resumption *how,
                               enum halt *halt);

/* Goes to a position as a user writes it, in which `pc` may be its block's first instruction. */
struct error *motion_jump(struct motion *motion, struct position target);
