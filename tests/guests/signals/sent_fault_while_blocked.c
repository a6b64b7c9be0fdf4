/* A fault's signal that is sent while blocked or ignored interrupts no call. */
#include <poll.h>

#include "signalling.h"

static void wait_through(int number)
{
    pid_t parent = getpid(), child = checked_fork();
    if (child == 0) {
        sleep_ms(5);
        _exit(kill(parent, number));
    }
    CHECK_EQUAL(poll(NULL, 0, 40), 0);
    CHECK_EQUAL(waitpid(child, NULL, 0), child);
}

int main(void)
{
    signal(SIGFPE, SIG_IGN);
    wait_through(SIGFPE);
    handle_signal(SIGBUS, count_signal, 0);
    mask_signal(SIG_BLOCK, SIGBUS);
    wait_through(SIGBUS);
    sigset_t during = set_of(SIGHUP);
    CHECK_FAILS(sigsuspend(&during), EINTR);
    CHECK_EQUAL(signals_seen, 1);
}
