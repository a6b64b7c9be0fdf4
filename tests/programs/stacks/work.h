/* What the programs whose stacks are sampled share. */
#pragma once

/* Keeps a function whole and under its own name. */
#ifdef __clang__
#define KEEP __attribute__((noinline, disable_tail_calls))
#else
#define KEEP __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define INLINE static inline __attribute__((always_inline))

static volatile unsigned long sink;

/* About one block a round, in the frame of the function that uses it. */
#define SPIN(rounds)                                \
    for (long round = 0; round < (rounds); round++) \
    sink += round
