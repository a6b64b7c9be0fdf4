/* A mapping shows each kind of write to its file, also through a descriptor used before it. */
#include "calls.h"

static void check(void)
{
    int fd = file_holding("file", "........");
    char *memory = map_shared(fd, 1);
    CHECK_EQUAL(write(fd, "a", 1), 1);
    CHECK_EQUAL(writev(fd, (struct iovec[]){{"b", 1}, {"c", 1}}, 2), 2);
    CHECK_EQUAL(pwrite(fd, "d", 1, 4), 1);
    CHECK_EQUAL(pwritev2(fd, &(struct iovec){"e", 1}, 1, 6, 0), 1);
    CHECK_BYTES(memory, "abc.d.e.\0");
    int appender = open("file", O_WRONLY | O_APPEND);
    CHECK_EQUAL(write(appender, "f", 1), 1);
    CHECK_EQUAL(pwrite(appender, "g", 1, 0), 1);
    CHECK_BYTES(memory, "abc.d.e.fg\0");
    munmap(memory, PAGE);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
