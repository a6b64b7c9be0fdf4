/* A hot loop counts in a variable on its own page. */
#include "code.h"

TEMPLATE(counter, "mov $200000, %ecx\n"
                  "1: incl 2f(%rip)\n"
                  "dec %ecx\n"
                  "jnz 1b\n"
                  "mov 2f(%rip), %eax\n"
                  "ret\n"
                  ".skip 256\n"
                  "2: .long 0");

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    COPY_TEMPLATE(code, counter);
    RETURNS(code, 200000);
    RETURNS(code, 400000);
}
