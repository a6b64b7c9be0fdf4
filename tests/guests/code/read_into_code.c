/* The kernel writes new code over a function that has run. */
#include "code.h"

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS), function[FUNCTION_BYTES];
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int round = 0; round < 20; round++) {
        write_function(function, round);
        CHECK_EQUAL(write(ends[1], function, sizeof function), sizeof function);
        CHECK_EQUAL(read(ends[0], code, sizeof function), sizeof function);
        RETURNS(code, round);
    }
}
