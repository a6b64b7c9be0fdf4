/* sigaltstack reports, refuses and disarms as the kernel does. */
#include "signalling.h"

#define AUTODISARM (int)(1U << 31)

static stack_t alternate;

static int current_flags(void)
{
    stack_t current;
    CHECK(sigaltstack(NULL, &current) == 0);
    return current.ss_flags;
}

static void on_alternate(int number, siginfo_t *info, void *context)
{
    CHECK(is_on_stack(alternate));
    CHECK_EQUAL(((ucontext_t *)context)->uc_stack.ss_sp, alternate.ss_sp);
    if (alternate.ss_flags == AUTODISARM) {
        CHECK_EQUAL(current_flags(), SS_DISABLE);
    } else {
        CHECK_EQUAL(current_flags(), SS_ONSTACK);
        CHECK_FAILS(sigaltstack(&alternate, NULL), EPERM);
    }
    if (++signals_seen == 1)
        raise(number);
}

int main(void)
{
    CHECK_EQUAL(current_flags(), SS_DISABLE);
    CHECK_FAILS(sigaltstack(&(stack_t){&alternate, 0, 100}, NULL), ENOMEM);
    CHECK_FAILS(sigaltstack(&(stack_t){&alternate, 64, 1 << 20}, NULL), EINVAL);
    handle_signal(SIGUSR1, on_alternate, SA_ONSTACK | SA_NODEFER);
    alternate = use_alternate_stack(0);
    raise(SIGUSR1);
    CHECK_EQUAL(current_flags(), 0);
    alternate = use_alternate_stack(AUTODISARM);
    raise(SIGUSR1);
    CHECK_EQUAL(current_flags(), AUTODISARM);
    CHECK_EQUAL(signals_seen, 3);
}
