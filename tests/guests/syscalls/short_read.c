/* A short read leaves the rest of the buffer as it was. */
#include "calls.h"

static void check(void)
{
    char buffer[] = "..........";
    CHECK_EQUAL(read(pipe_holding("abc"), buffer, 10), 3);
    CHECK_BYTES(buffer, "abc.......");
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
