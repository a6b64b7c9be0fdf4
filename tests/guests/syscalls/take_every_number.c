/* dup2 gets whichever number it asks for, and the recording goes on. */
#include <sys/resource.h>

#include "calls.h"

int main(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    REQUIRE(limit.rlim_max > 1100);
    limit.rlim_cur = 1100;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    for (int fd = 1099; fd > 2; fd--)
        CHECK_EQUAL(fd % 2 ? dup2(1, fd) : fcntl(1, F_DUPFD, fd), fd);
    dprintf(1023, "1023\n");
    dprintf(1024, "1024\n");
    closefrom(3);
    CHECK_BYTES(map_shared(file_holding("file", "mapped"), 1), "mapped");
}
