/* Code mapped from a file changes when the file is written. */
#include "code.h"

int main(void)
{
    char function[FUNCTION_BYTES];
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    char *code = mmap(NULL, PAGE, READ_EXECUTE, MAP_PRIVATE, fd, 0);
    REQUIRE(code != MAP_FAILED);
    for (int round = 0; round < 5; round++) {
        write_function(function, round);
        CHECK_EQUAL(pwrite(fd, function, sizeof function, 0), sizeof function);
        RETURNS(code, round);
    }
}
