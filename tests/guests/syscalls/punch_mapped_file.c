/* A mapping shows a hole that is punched in its file. */
#include "calls.h"

int main(void)
{
    int fd = memfd_create("file", 0);
    CHECK_EQUAL(write(fd, "abcdef", 6), 6);
    char *memory = map_shared(fd, 1);
    CHECK(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1, 3) == 0);
    CHECK_BYTES(memory, "a\0\0\0ef");
}
