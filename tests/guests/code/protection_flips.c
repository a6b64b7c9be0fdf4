/* Code is rewritten between flips of its page from executable to writable and back. */
#include "code.h"

int main(void)
{
    char *code = map_pages(1, READ_WRITE);
    for (int round = 0; round < 50; round++) {
        write_function(code, round);
        CHECK(mprotect(code, PAGE, READ_EXECUTE) == 0);
        RETURNS(code, round);
        CHECK(mprotect(code, PAGE, READ_WRITE) == 0);
    }
    CHECK_EQUAL(fault_of_call(code).code, SEGV_ACCERR);
}
