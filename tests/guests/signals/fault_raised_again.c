/* A crash reporter passes on a fault's own details, as a signal that it sends itself. */
// signal: SIGSEGV
#include "signalling.h"

static void report(int number, siginfo_t *info, void *context)
{
    SAY("%d %p\n", info->si_code, info->si_addr);
    if (++signals_seen == 2)
        signal(number, SIG_DFL);
    CHECK(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, info) == 0);
}

int main(void)
{
    handle_signal(SIGSEGV, report, 0);
    int *volatile bad = (int *)8;
    return *bad;
}
