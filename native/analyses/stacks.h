/* Unwinds stacks for any analysis, and numbers each distinct frame and stack. Memory grows with
 * those, and stacks share their outer frames. stacks/names/named_stacks.h reads what it sends. */
#pragma once

#include "stacks/table/follower.h"

/* The frames of a stopped thread, or at most so many inner ones. Replaces what `stack` held. */
void stacks_walk(const struct registers *registers, size_t depth_limit, struct walked_stack *stack);
/* For a thread that is sampled again and again: as follower_update. */
size_t stacks_follow(const struct registers *registers, struct follower *follower);
/* Never 0, which so can stand for no stack. */
uint32_t stacks_number(const struct walked_stack *stack);
/* stacks_walk and stacks_number at once, which is quicker. */
uint32_t stacks_take(const struct registers *registers, size_t depth_limit,
                     struct walked_stack *stack);
/* Defines the numbers that the calling analysis has not defined yet. */
void stacks_send(void);

/* For what needs more than the frames. */
struct unwinder *stacks_unwinder(void);
