/* Real-time signals queue in order with their values, and others merge. */
#include "signalling.h"

static void report(int number, siginfo_t *info, void *context)
{
    CHECK_EQUAL(info->si_pid, getpid());
    SAY("%d %d\n", number, info->si_value.sival_int);
    signals_seen++;
}

int main(void)
{
    int numbers[] = {SIGRTMAX, SIGRTMIN, SIGUSR1};
    sigset_t all, before;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, &before) == 0);
    for (int value = 0; value < 120; value++) {
        handle_signal(numbers[value % 3], report, 0);
        CHECK(sigqueue(getpid(), numbers[value % 3], (union sigval){value}) == 0);
    }
    CHECK(sigprocmask(SIG_SETMASK, &before, NULL) == 0);
    CHECK_EQUAL(signals_seen, 81);
}
