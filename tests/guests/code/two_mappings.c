/* Code that runs from one mapping is rewritten through another. */
#include "code.h"

int main(void)
{
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    char *writable = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    char *code = mmap(NULL, PAGE, READ_EXECUTE, MAP_SHARED, fd, 0);
    REQUIRE(writable != MAP_FAILED && code != MAP_FAILED);
    for (int round = 0; round < 50; round++) {
        write_function(writable, round);
        RETURNS(code, round);
    }
}
