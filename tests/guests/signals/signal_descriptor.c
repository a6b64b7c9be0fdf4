/* signalfd reads blocked signals, even one that is usually a fault. */
#include <sys/signalfd.h>

#include "signalling.h"

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    int descriptor = signalfd(-1, &all, 0);
    struct signalfd_siginfo info;
    alarm_in_us(2000, 0);
    CHECK_EQUAL(read(descriptor, &info, sizeof info), sizeof info);
    CHECK_EQUAL(info.ssi_signo, SIGALRM);
    CHECK(sigqueue(getpid(), SIGBUS, (union sigval){42}) == 0);
    CHECK_EQUAL(read(descriptor, &info, sizeof info), sizeof info);
    CHECK_EQUAL(info.ssi_signo, SIGBUS);
    CHECK_EQUAL(info.ssi_int, 42);
}
