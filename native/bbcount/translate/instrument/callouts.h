/* A callout is a place in translated code, just before an instruction, from which C code is asked
 * to look at what the instruction will touch: because that varies, or because it may be watched.
 * One at the start of a fragment may take a note instead. The visit takes a few nanoseconds, as it
 * is light and leaves the dispatcher out. */
#pragma once

#include "bbcount/translate/instrument/operands.h"
#include "bbcount/translate/translation.h"

struct callout {
    struct operands operands;
    struct mark mark;
    uint32_t resume;
    /* If it is to be streamed, how many words before DATA->next_address its own is; otherwise 0. */
    uint8_t word_distance;
    bool takes_note; /* Then it has no operands, and only rcx loses its value. */
};

/* Gives its number, which is that of any earlier one with the same `resume`. */
uint32_t callout_add(const struct callout *callout);

/* Translated code jumps here with a callout's number in ecx. The registers that it has borrowed
 * lose their values. */
void callout_enter(void);
/* Called by callout_enter, and gives the address at which to go on. */
uint64_t callout_visit(uint32_t number, struct registers *registers);

/* A visit may leave translated code as a fault does. If one just has, this gives its callout, once.
 */
const struct callout *callout_take_interruption(void);
/* After a fault: takes back a hit that was noted for a part of the instruction that never ran. */
void callout_undo_hit(void);
