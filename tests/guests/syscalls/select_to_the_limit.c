/* select may be given the descriptor limit, and still stays inside an fd_set. */
#include <sys/select.h>

#include "calls.h"

static void check(void)
{
    struct {
        fd_set set;
        unsigned char after[4096];
    } memory;
    memset(&memory, 0xff, sizeof memory);
    FD_ZERO(&memory.set);
    int fd = pipe_holding("x");
    FD_SET(fd, &memory.set);
    CHECK_EQUAL(select(getdtablesize(), &memory.set, NULL, NULL, NULL), 1);
    CHECK(FD_ISSET(fd, &memory.set));
    CHECK_EQUAL(memory.after[0], 0xff);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
