/* A read of a regular file is never cut short, however large. */
#include "calls.h"

static void check(void)
{
    enum {
        SIZE = 9 << 20
    };
    int fd = file_holding("file", "first");
    CHECK_EQUAL(pwrite(fd, "last", 4, SIZE - 4), 4);
    char *buffer = map_pages(2 * SIZE / PAGE, PROT_READ | PROT_WRITE);
    buffer[SIZE / 2] = buffer[SIZE] = 'x';
    CHECK_EQUAL(read(fd, buffer, 2 * SIZE), SIZE);
    CHECK_BYTES(buffer, "first");
    CHECK_EQUAL(buffer[SIZE / 2], 0);
    CHECK_BYTES(buffer + SIZE - 4, "lastx");
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
