/* A callee rewrites the instruction to which it returns. */
#include "code.h"

TEMPLATE(caller, "call 2f\n"
                 "1: mov $0, %eax\n"
                 "ret\n"
                 "2: mov %edi, 1b + 1(%rip)\n"
                 "ret");

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    COPY_TEMPLATE(code, caller);
    for (int round = 1; round <= 100; round++)
        CHECK_EQUAL(call(code, round), round);
    RETURNS(code, 0);
}
