/* Code has already run when a second, writable mapping of it appears. */
#include "code.h"

int main(void)
{
    char *code = mmap(NULL, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    write_function(code, 1);
    REQUIRE(mprotect(code, PAGE, READ_EXECUTE) == 0);
    RETURNS(code, 1);
    char *writable = mremap(code, 0, PAGE, MREMAP_MAYMOVE);
    CHECK(mprotect(writable, PAGE, READ_WRITE) == 0);
    write_function(writable, 2);
    RETURNS(code, 2);
}
