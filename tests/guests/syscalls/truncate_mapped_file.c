/* A mapping shows zeros where its file was cut, in whichever way, and then grew. */
#include "calls.h"

int main(void)
{
    int fd = file_holding("file", "abcdef");
    CHECK_EQUAL(pwrite(fd, "g", 1, PAGE), 1);
    char *memory = map_shared(fd, 2);
    CHECK(ftruncate(fd, 4) == 0);
    CHECK_BYTES(memory, "abcd\0\0");
    CHECK(truncate("file", 2) == 0);
    CHECK_BYTES(memory, "ab\0\0");
    CHECK(ftruncate(fd, 2 * PAGE) == 0);
    CHECK_EQUAL(memory[PAGE], 0);
    CHECK_EQUAL(pwrite(creat("file", 0600), "h", 1, 1), 1);
    CHECK_BYTES(memory, "\0h");
}
