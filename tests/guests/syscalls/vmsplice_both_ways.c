/* vmsplice sends a vector to a pipe's writing end, and fills one from its reading end. */
#include "calls.h"

static void check(void)
{
    CHECK_EQUAL(vmsplice(1, &(struct iovec){"printed\n", 8}, 1, 0), 8);
    char buffer[] = ".....";
    CHECK_EQUAL(vmsplice(pipe_holding("abc"), &(struct iovec){buffer, 5}, 1, 0), 3);
    CHECK_BYTES(buffer, "abc..");
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
