/* No descriptor is open but the standard three, however the program asks. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/select.h>

#include "calls.h"

enum {
    MOST = 2048
};

int main(void)
{
    static struct pollfd entries[MOST];
    struct stat status;
    char path[64];
    for (int fd = 3; fd < MOST; fd++) {
        CHECK_FAILS(fcntl(fd, F_GETFD), EBADF);
        CHECK_FAILS(write(fd, "x", 1), EBADF);
        CHECK_FAILS(dup(fd), EBADF);
        CHECK_FAILS(fstatat(fd, "", &status, AT_EMPTY_PATH), EBADF);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
        CHECK_FAILS(lstat(path, &status), ENOENT);
        entries[fd - 3].fd = fd;
    }
    int count = getdtablesize() < MOST - 3 ? getdtablesize() : MOST - 3;
    CHECK_EQUAL(poll(entries, count, -1), count);
    for (int i = 0; i < count; i++)
        CHECK(entries[i].fd == i + 3 && entries[i].revents == POLLNVAL);
}
