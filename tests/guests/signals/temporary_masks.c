/* Calls that wait under another mask deliver a pending signal, and restore the mask. */
#include <poll.h>
#include <sys/epoll.h>

#include "signalling.h"

static void check_masks(int number, siginfo_t *info, void *context)
{
    CHECK(is_blocked(SIGUSR2) && !is_blocked(SIGHUP));
    CHECK(sigismember(&((ucontext_t *)context)->uc_sigmask, SIGHUP));
    signals_seen++;
}

#define CHECK_DELIVERS(call)                                \
    do {                                                    \
        signals_seen = 0;                                   \
        raise(SIGUSR1);                                     \
        CHECK_FAILS(call, EINTR);                           \
        CHECK_EQUAL(signals_seen, 1);                       \
        CHECK(is_blocked(SIGUSR1) && !is_blocked(SIGUSR2)); \
    } while (0)

int main(void)
{
    handle_signal(SIGUSR1, check_masks, SA_RESTART);
    mask_signal(SIG_BLOCK, SIGUSR1);
    mask_signal(SIG_BLOCK, SIGHUP);
    sigset_t during = set_of(SIGUSR2);
    struct epoll_event event;
    CHECK_DELIVERS(sigsuspend(&during));
    CHECK_DELIVERS(ppoll(NULL, 0, NULL, &during));
    CHECK_DELIVERS(pselect(0, NULL, NULL, NULL, NULL, &during));
    CHECK_DELIVERS(epoll_pwait(epoll_create1(0), &event, 1, -1, &during));
}
