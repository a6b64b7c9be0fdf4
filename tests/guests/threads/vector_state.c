/* A new thread inherits the floating-point settings, and each keeps its own across switches. */
// flags: -lm
#include <fenv.h>
#include <xmmintrin.h>

#include "threading.h"

static volatile int turn;

static void *hold_state(void *number)
{
    CHECK_EQUAL(fegetround(), FE_UPWARD);
    int rounding = number ? FE_DOWNWARD : FE_TOWARDZERO;
    fesetround(rounding);
    unsigned control = _mm_getcsr();
    for (int mine = (long)number; mine < 4; mine += 2) {
        long double extended = mine + 0.5L;
        double scalar = mine + 0.25;
        __asm__ volatile("1: cmp %3, %2; jne 1b"
                         : "+t"(extended), "+x"(scalar)
                         : "m"(turn), "r"(mine));
        turn++;
        CHECK(extended == mine + 0.5L && scalar == mine + 0.25);
    }
    CHECK_EQUAL(fegetround(), rounding);
    CHECK_EQUAL(_mm_getcsr(), control);
    return NULL;
}

int main(void)
{
    fesetround(FE_UPWARD);
    run_threads(2, hold_state);
    CHECK_EQUAL(fegetround(), FE_UPWARD);
}
