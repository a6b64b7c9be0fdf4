/* A store changes a later instruction of its own block. */
#include "code.h"

TEMPLATE(patcher, "mov %edi, 1f + 1(%rip)\n"
                  "nop\n"
                  "1: mov $0, %eax\n"
                  "ret");

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    COPY_TEMPLATE(code, patcher);
    for (int round = 1; round <= 200; round++)
        CHECK_EQUAL(call(code, round), round);
    RETURNS(code, 0);
}
