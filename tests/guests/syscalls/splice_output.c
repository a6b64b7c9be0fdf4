/* The replay prints what tee and splice moved to the standard output from a pipe or a socket. */
#include "calls.h"

static void check(void)
{
    int source = pipe_holding("one two\n");
    CHECK_EQUAL(tee(source, 1, 4, 0), 4);
    CHECK_EQUAL(splice(source, NULL, 1, NULL, 100, 0), 8);
    CHECK_EQUAL(splice(source, NULL, 1, NULL, 100, 0), 0);

    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK_FAILS(splice(ends[1], NULL, 1, NULL, 100, SPLICE_F_NONBLOCK), EAGAIN);
    CHECK_EQUAL(write(ends[0], "three\n", 6), 6);
    CHECK_EQUAL(splice(ends[1], NULL, 1, NULL, 100, 0), 6);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
