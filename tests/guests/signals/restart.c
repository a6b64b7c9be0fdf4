/* A read that a signal interrupts is restarted under SA_RESTART, and fails without. */
#include "signalling.h"

static int ends[2];

static void fill_on_third(int number, siginfo_t *info, void *context)
{
    if (++signals_seen == 3)
        CHECK_EQUAL(write(ends[1], "x", 1), 1);
}

int main(void)
{
    char byte;
    CHECK(pipe(ends) == 0);
    handle_signal(SIGALRM, fill_on_third, SA_RESTART);
    alarm_in_us(1000, 1000);
    CHECK_EQUAL(read(ends[0], &byte, 1), 1);
    handle_signal(SIGALRM, count_signal, 0);
    CHECK_FAILS(read(ends[0], &byte, 1), EINTR);
}
