/* epoll_wait writes as many events as it returns. */
#include <sys/epoll.h>

#include "calls.h"

static void check(void)
{
    int epoll = epoll_create1(0);
    for (uint64_t i = 1; i <= 2; i++) {
        struct epoll_event event = {EPOLLIN, {.u64 = i << 40}};
        CHECK(epoll_ctl(epoll, EPOLL_CTL_ADD, pipe_holding("x"), &event) == 0);
    }
    struct epoll_event events[3] = {[2] = {77}};
    CHECK_EQUAL(epoll_wait(epoll, events, 3, -1), 2);
    CHECK_EQUAL(events[0].data.u64 + events[1].data.u64, 3L << 40);
    CHECK_EQUAL(events[2].events, 77);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
