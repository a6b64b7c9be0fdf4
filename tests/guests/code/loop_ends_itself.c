/* A loop ends by overwriting its own backward jump, with the flags live across the store. */
#include "code.h"

TEMPLATE(loop, "xor %eax, %eax\n"
               "1: inc %eax\n"
               "cmp $100, %eax\n"
               "jne 2f\n"
               "stc\n"
               "movw $0x9090, 2f(%rip)\n" /* nop; nop */
               "2: jmp 1b\n"
               "adc $0, %eax\n"
               "ret");

int main(void)
{
    char *code = map_pages(1, ALL_ACCESS);
    for (int round = 0; round < 20; round++) {
        COPY_TEMPLATE(code, loop);
        RETURNS(code, 101);
    }
}
