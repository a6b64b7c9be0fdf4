/* A call to code that has been unmapped faults at its target, and works once code is there again.
 */
#include "code.h"

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    write_function(code, 1);
    RETURNS(code, 1);
    CHECK(munmap(code, PAGE) == 0);
    struct fault fault = fault_of_call(code);
    CHECK(fault.code == SEGV_MAPERR && fault.pc == code && fault.address == code);
    CHECK(fault_of_call(NULL).pc == NULL);
    CHECK(mmap(code, PAGE, ALL_ACCESS, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == code);
    write_function(code, 2);
    RETURNS(code, 2);
}
