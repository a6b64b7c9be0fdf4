/* The recording goes on after the program closes every descriptor, one by one and at once. */
#include "calls.h"

int main(void)
{
    for (int fd = 3; fd < 2048; fd++)
        CHECK_FAILS(close(fd), EBADF);
    CHECK_EQUAL(dup2(1, 50), 50);
    CHECK_FAILS(close_range(3, ~0U, 1 << 20), EINVAL);
    CHECK(close_range(3, ~0U, 0) == 0);
    CHECK_FAILS(close(50), EBADF);
    if (checked_fork() == 0) {
        execl("/bin/echo", "echo", "still recorded", NULL);
        CHECK(false);
    }
    CHECK(wait(NULL) > 0);
}
