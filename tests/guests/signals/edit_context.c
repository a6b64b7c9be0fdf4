/* What a handler writes into its context takes effect: registers, flags, vectors and mask. */
#include "signalling.h"

static void edit(int number, siginfo_t *info, void *context)
{
    ucontext_t *saved = context;
    CHECK_EQUAL(saved->uc_mcontext.fpregs->_xmm[0].element[0], 11);
    saved->uc_mcontext.fpregs->_xmm[0].element[0] = 22;
    SAVED(context, RIP) += 2;
    SAVED(context, RBX) = 33;
    SAVED(context, EFL) |= 1; /* carry */
    sigaddset(&saved->uc_sigmask, SIGUSR2);
}

int main(void)
{
    handle_signal(SIGILL, edit, 0);
    int vector, general;
    bool carry;
    __asm__ volatile("movd %3, %%xmm0; clc; ud2; movd %%xmm0, %0"
                     : "=r"(vector), "=b"(general), "=@ccc"(carry)
                     : "r"(11)
                     : "xmm0");
    CHECK_EQUAL(vector, 22);
    CHECK_EQUAL(general, 33);
    CHECK(carry && is_blocked(SIGUSR2));
}
