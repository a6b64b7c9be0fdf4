/* Code that a read has replaced runs in its new form. */
#include "calls.h"

static void check(void)
{
    char *code = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC);
    for (char value = 1; value <= 3; value++) {
        /* xor %eax,%eax; mov $value,%al; ret */
        char text[] = {0x31, (char)0xc0, (char)0xb0, value, (char)0xc3, 0};
        CHECK_EQUAL(read(pipe_holding(text), code, PAGE), 5);
        CHECK_EQUAL(((int (*)(void))code)(), value);
    }
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
