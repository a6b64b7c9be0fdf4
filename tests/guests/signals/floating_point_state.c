/* A handler starts with clean x87 and SSE settings, and the program gets its own back. */
// flags: -lm
#include <fenv.h>
#include <xmmintrin.h>

#include "signalling.h"

static void disturb(int number, siginfo_t *info, void *context)
{
    fpregset_t saved = ((ucontext_t *)context)->uc_mcontext.fpregs;
    CHECK_EQUAL(saved->cwd & FE_TOWARDZERO, FE_UPWARD);
    CHECK_EQUAL(saved->mxcsr & _MM_ROUND_MASK, _MM_ROUND_UP);
    CHECK_EQUAL(fegetround(), FE_TONEAREST);
    CHECK_EQUAL(_mm_getcsr(), _MM_MASK_MASK);
    fesetround(FE_DOWNWARD);
    __asm__ volatile("fninit; fldz");
}

int main(void)
{
    handle_signal(SIGTRAP, disturb, 0);
    fesetround(FE_UPWARD);
    long double value = 1.5L;
    __asm__ volatile("int3" : "+t"(value));
    CHECK(value == 1.5L);
    CHECK_EQUAL(fegetround(), FE_UPWARD);
    CHECK_EQUAL(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
}
