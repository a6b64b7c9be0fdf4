/* A thread that waits for a file's lock lets its holder run. */
#include <sys/file.h>

#include "calls.h"

static void *close_soon(void *fd)
{
    sleep_ms(5);
    close((int)(long)fd);
    return NULL;
}

int main(void)
{
    long holder = file_holding("file", "");
    CHECK(flock(holder, LOCK_EX) == 0);
    start_thread(close_soon, (void *)holder);
    CHECK(flock(open("file", O_RDWR), LOCK_EX) == 0);

    struct flock lock = {.l_type = F_WRLCK};
    holder = open("file", O_RDWR);
    CHECK(fcntl(holder, F_OFD_SETLK, &lock) == 0);
    start_thread(close_soon, (void *)holder);
    CHECK(fcntl(open("file", O_RDWR), F_OFD_SETLKW, &lock) == 0);
}
