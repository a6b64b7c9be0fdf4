/* A read with O_DIRECT gets an aligned buffer, and may fill it past the count that it returns. */
// output: varies
#include "calls.h"

static void check(void)
{
    fsync(file_holding("file", "abc"));
    int fd = open("file", O_RDONLY | O_DIRECT);
    REQUIRE(fd >= 0);
    char *buffer = memset(map_pages(2, PROT_READ | PROT_WRITE), '.', 2 * PAGE);
    CHECK_EQUAL(read(fd, buffer, 2 * PAGE), 3);
    CHECK_BYTES(buffer, "abc");
    SAY("%d %d %d\n", buffer[3], buffer[PAGE - 1], buffer[PAGE]);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
