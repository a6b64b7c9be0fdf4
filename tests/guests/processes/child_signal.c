/* SIGCHLD and waitid describe how a child ended. */
#include "signalling.h"

static siginfo_t received;

static void keep(int number, siginfo_t *info, void *context)
{
    received = *info;
}

int main(void)
{
    handle_signal(SIGCHLD, keep, 0);
    mask_signal(SIG_BLOCK, SIGCHLD);
    pid_t child = checked_fork();
    if (child == 0)
        raise(SIGTERM);
    sigset_t mask = set_of(SIGHUP);
    sigsuspend(&mask);
    CHECK(received.si_pid == child && received.si_code == CLD_KILLED);
    siginfo_t waited;
    CHECK(waitid(P_PID, child, &waited, WEXITED | WNOWAIT) == 0);
    CHECK_EQUAL(waited.si_status, SIGTERM);
    CHECK_EQUAL(wait_for(child), -SIGTERM);
}
