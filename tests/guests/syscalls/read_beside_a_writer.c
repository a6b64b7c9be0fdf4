/* What another thread writes to a waiting call's memory stays, where the kernel writes nothing. */
#include <poll.h>

#include "calls.h"

static int ends[2];
static char buffer[8];
static struct pollfd entries[2];

static void *change_and_wake(void *byte)
{
    sleep_ms(10);
    *(volatile char *)byte = 7;
    CHECK_EQUAL(write(ends[1], "ab", 2), 2);
    return NULL;
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    start_thread(change_and_wake, &buffer[5]);
    CHECK_EQUAL(read(ends[0], buffer, sizeof buffer), 2);
    CHECK_BYTES(buffer, "ab\0\0\0\7");

    entries[0] = (struct pollfd){.fd = ends[0], .events = POLLIN};
    entries[1] = (struct pollfd){.fd = -1};
    start_thread(change_and_wake, &entries[1].events);
    CHECK_EQUAL(poll(entries, 2, -1), 1);
    CHECK_EQUAL(entries[0].revents, POLLIN);
    CHECK_EQUAL(entries[1].events, 7);
}
