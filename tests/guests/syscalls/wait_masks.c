/* A pending signal that only the call's own mask lets in ends the wait, and the old mask returns.
 */
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "calls.h"

static volatile int handled;

static void count(int number, siginfo_t *info, void *context)
{
    handled++;
}

static void check(void)
{
    sigset_t open_mask;
    sigset_t mask;
    sigemptyset(&open_mask);
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    handle_signal(SIGUSR1, count, SA_RESTART);
    struct epoll_event event;
    handled = 0;

    raise(SIGUSR1);
    CHECK_FAILS(ppoll(NULL, 0, NULL, &open_mask), EINTR);
    raise(SIGUSR1);
    CHECK_FAILS(pselect(0, NULL, NULL, NULL, NULL, &open_mask), EINTR);
    raise(SIGUSR1);
    CHECK_FAILS(epoll_pwait(epoll_create1(0), &event, 1, -1, &open_mask), EINTR);
    CHECK_EQUAL(handled, 3);
    sigprocmask(SIG_BLOCK, NULL, &mask);
    CHECK(sigismember(&mask, SIGUSR1));
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
