/* mremap moves code that has run onto other code that has run. */
#include "code.h"

int main(void)
{
    char *first = map_pages(1, ALL_ACCESS), *second = map_pages(1, ALL_ACCESS);
    write_function(first, 1);
    write_function(second, 2);
    RETURNS(first, 1);
    RETURNS(second, 2);
    CHECK(mremap(first, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, second) == second);
    RETURNS(second, 1);
    CHECK_EQUAL(fault_of_call(first).code, SEGV_MAPERR);
    write_function(second, 3);
    RETURNS(second, 3);
}
