/* A handler runs with its own signal and its sa_mask blocked, unless SA_NODEFER. */
#include "signalling.h"

static void report(int number)
{
    SAY("enter %d: %d %d\n", number, is_blocked(SIGUSR1), is_blocked(SIGUSR2));
    if (++signals_seen == 1) {
        raise(SIGUSR2);
        raise(SIGUSR1);
    }
    SAY("leave %d\n", number);
}

int main(void)
{
    signal(SIGUSR2, report);
    for (int variant = 0; variant < 4; variant++) {
        struct sigaction action = {.sa_handler = report, .sa_flags = variant & 1 ? SA_NODEFER : 0};
        if (variant & 2)
            action.sa_mask = set_of(SIGUSR2);
        CHECK(sigaction(SIGUSR1, &action, NULL) == 0);
        signals_seen = 0;
        raise(SIGUSR1);
        CHECK_EQUAL(signals_seen, 3);
    }
}
