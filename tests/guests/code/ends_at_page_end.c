/* Code that ends on the last byte before an unmapped page runs without a fault. */
#include "code.h"

int main(void)
{
    char *hole = map_pages(2, ALL_ACCESS) + PAGE;
    CHECK(munmap(hole, PAGE) == 0);
    write_function(hole - FUNCTION_BYTES, 3);
    RETURNS(hole - FUNCTION_BYTES, 3);
}
