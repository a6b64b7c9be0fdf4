/* Sleeps and polls fail with EINTR even under SA_RESTART, and say how long is left. */
#include <poll.h>
#include <sys/epoll.h>

#include "signalling.h"

int main(void)
{
    handle_signal(SIGALRM, count_signal, SA_RESTART);
    alarm_in_us(1000, 1000);
    struct timespec left = {0};
    CHECK_FAILS(nanosleep(&(struct timespec){100}, &left), EINTR);
    CHECK(left.tv_sec > 50 && left.tv_sec <= 100);
    struct timeval timeout = {100};
    CHECK_FAILS(select(0, NULL, NULL, NULL, &timeout), EINTR);
    CHECK(timeout.tv_sec > 50 && timeout.tv_sec <= 100);
    CHECK_FAILS(poll(NULL, 0, -1), EINTR);
    CHECK_FAILS(pause(), EINTR);
    struct epoll_event event;
    CHECK_FAILS(epoll_wait(epoll_create1(0), &event, 1, -1), EINTR);
}
