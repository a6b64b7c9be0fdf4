/* Signals that arrive around a fork or a spawn go to the parent alone. */
#include <spawn.h>

#include "signalling.h"

static pid_t parent;

static void check_receiver(int number, siginfo_t *info, void *context)
{
    CHECK_EQUAL(getpid(), parent);
}

int main(void)
{
    parent = getpid();
    handle_signal(SIGALRM, check_receiver, 0);
    alarm_in_us(300, 300);
    for (int round = 0; round < 20; round++) {
        pid_t child;
        if (round % 5 == 0)
            CHECK_EQUAL(posix_spawnp(&child, "true", NULL, NULL, (char *[]){"true", NULL}, environ),
                        0);
        else if ((child = checked_fork()) == 0)
            _exit(0);
        CHECK_EQUAL(wait_for(child), 0);
    }
}
