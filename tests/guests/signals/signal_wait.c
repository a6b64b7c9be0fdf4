/* sigwaitinfo takes a blocked signal without its handler, and sigtimedwait times out. */
#include "signalling.h"

int main(void)
{
    handle_signal(SIGALRM, count_signal, 0);
    mask_signal(SIG_BLOCK, SIGALRM);
    sigset_t set = set_of(SIGALRM);
    siginfo_t info;
    CHECK_FAILS(sigtimedwait(&set, &info, &(struct timespec){0, 1000000}), EAGAIN);
    alarm_in_us(2000, 0);
    CHECK_EQUAL(sigwaitinfo(&set, &info), SIGALRM);
    CHECK_EQUAL(info.si_code, SI_KERNEL);
    CHECK_EQUAL(signals_seen, 0);
}
