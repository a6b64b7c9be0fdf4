/* A child forked in a handler returns from it, without its parent's pending signals or timer. */
#include "signalling.h"

static volatile pid_t child = -1;

static void split(int number, siginfo_t *info, void *context)
{
    raise(SIGUSR1);
    alarm(100);
    child = checked_fork();
}

int main(void)
{
    mask_signal(SIG_BLOCK, SIGUSR1);
    handle_signal(SIGALRM, split, SA_ONSTACK);
    use_alternate_stack(0);
    alarm_in_us(1000, 0);
    while (child < 0)
        continue;
    CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGALRM));
    CHECK_EQUAL(is_pending(SIGUSR1), child != 0);
    CHECK_EQUAL(alarm(0) != 0, child != 0);
    if (child == 0)
        return 8;
    CHECK_EQUAL(wait_for(child), 8);
}
