/* Signals that are ignored or blocked interrupt nothing. */
#include <poll.h>

#include "signalling.h"

int main(void)
{
    signal(SIGALRM, SIG_IGN);
    alarm_in_us(500, 500);
    CHECK_EQUAL(poll(NULL, 0, 5), 0);
    mask_signal(SIG_BLOCK, SIGALRM);
    handle_signal(SIGALRM, count_signal, 0);
    alarm_in_us(500, 0);
    CHECK_EQUAL(poll(NULL, 0, 5), 0);
    CHECK(is_pending(SIGALRM));
    signal(SIGALRM, SIG_IGN);
    CHECK(!is_pending(SIGALRM));

    if (checked_fork() == 0)
        _exit(0);
    raise(SIGWINCH);
    CHECK_EQUAL(poll(NULL, 0, 20), 0);
    CHECK_EQUAL(signals_seen, 0);
}
