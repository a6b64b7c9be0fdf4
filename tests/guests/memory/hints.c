/* A free address is granted wherever it lies, and one that is taken is only a hint. */
#include "memory.h"

int main(void)
{
    const uintptr_t hints[] = {0x20000000,     0x90000000,     0xc000000000,
                               0x1d3a00000000, 0x3fff00000000, 0x610000000000};
    for (size_t i = 0; i < sizeof hints / sizeof *hints; i++) {
        char *page = map((void *)hints[i], PAGE, READ_WRITE, ANONYMOUS, -1, 0);
        CHECK_EQUAL(page, hints[i]);
        store(page, 1);
        char *other = map(page, PAGE, READ_WRITE, ANONYMOUS, -1, 0);
        CHECK(other != page);
        SEE(other, 0);
        SEE(page, 1);
    }
}
