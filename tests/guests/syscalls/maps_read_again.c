/* An open /proc/self/maps can be read in pieces, through a copy, and afresh from its start. */
#include "calls.h"

int main(void)
{
    int fd = open("/proc/self/maps", O_RDONLY);
    char start[10];
    char again[10];
    CHECK_EQUAL(readv(fd, (struct iovec[]){{start, 4}, {start + 4, 6}}, 2), 10);
    CHECK_EQUAL(lseek(dup(fd), 0, SEEK_CUR), 10);
    CHECK_EQUAL(pread(fd, again, 10, 0), 10);
    CHECK(memcmp(start, again, 10) == 0);
    CHECK(!strstr(read_rest(fd), "/later\n"));

    map_shared(file_holding("later", "x"), 1);
    CHECK_EQUAL(lseek(fd, 0, SEEK_SET), 0);
    CHECK(strstr(read_rest(fd), "/later\n"));
    CHECK(close(fd) == 0);
    CHECK_EQUAL(file_holding("plain", "plain"), fd);
    CHECK_BYTES(read_rest(fd), "plain\0");
}
