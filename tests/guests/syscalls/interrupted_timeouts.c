/* A wait that a signal ends gives back the time that was left. */
#include <poll.h>

#include "calls.h"

static void check(void)
{
    handle_signal(SIGALRM, ignore_signal, 0);
    alarm_in_us(3000, 3000);
    struct timespec left = {50, 0};
    do
        CHECK_FAILS(nanosleep(&left, &left), EINTR);
    while (left.tv_sec == 50);
    CHECK(left.tv_sec >= 20);

    struct timeval select_left = {50, 0};
    do
        CHECK_FAILS(syscall(SYS_select, 0, NULL, NULL, NULL, &select_left), EINTR);
    while (select_left.tv_sec == 50);
    CHECK(select_left.tv_sec >= 20);
    alarm_in_us(0, 0);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
