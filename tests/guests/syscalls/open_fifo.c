/* A thread that waits in open lets the one that opens the other end run. */
#include "calls.h"

static void *write_to_fifo(void *unused)
{
    sleep_ms(5);
    int fd = open("fifo", O_WRONLY);
    CHECK_EQUAL(write(fd, "abc", 3), 3);
    close(fd);
    return unused;
}

int main(void)
{
    CHECK(mkfifo("fifo", 0600) == 0);
    start_thread(write_to_fifo, NULL);
    CHECK_BYTES(read_rest(open("fifo", O_RDONLY)), "abc");
}
