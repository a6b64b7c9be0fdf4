/* A hot loop's direct call reaches the new code after its callee, on another page, is rewritten. */
#include "code.h"

TEMPLATE(loop, "mov $1000, %ecx\n"
               "1: call loop + 4096\n"
               "dec %ecx\n"
               "jnz 1b\n"
               "ret");

int main(void)
{
    char *code = map_pages(2, ALL_ACCESS);
    COPY_TEMPLATE(code, loop);
    for (int round = 0; round < 20; round++) {
        write_function(code + PAGE, round);
        RETURNS(code, round);
    }
}
