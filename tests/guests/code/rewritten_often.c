/* A function on a writable and executable page is rewritten between calls, many times. */
#include "code.h"

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    for (int round = 0; round < 5000; round++) {
        write_function(code, round);
        CHECK_EQUAL(call(code, 0), round);
    }
    RETURNS(code, 4999);
}
