/* No real-time signal from another process is lost or reordered, whatever the receiver does. */
#include "signalling.h"

enum {
    COUNT = 500
};

static void check_order(int number, siginfo_t *info, void *context)
{
    CHECK_EQUAL(info->si_value.sival_int, signals_seen++);
}

int main(void)
{
    handle_signal(SIGRTMIN, check_order, SA_RESTART);
    pid_t parent = getpid(), child = checked_fork();
    if (child == 0) {
        for (int value = 0; value < COUNT; value++) {
            CHECK(sigqueue(parent, SIGRTMIN, (union sigval){value}) == 0);
            if (value % 4 == 0)
                usleep(20);
        }
        _exit(0);
    }
    while (signals_seen < COUNT) {
        mask_signal(SIG_BLOCK, SIGRTMIN);
        int before = signals_seen;
        getppid();
        CHECK_EQUAL(signals_seen, before);
        mask_signal(SIG_UNBLOCK, SIGRTMIN);
    }
    CHECK_EQUAL(wait_for(child), 0);
}
