/* A program patches a function in its own text, and MADV_DONTNEED brings the old one back. */
#include "code.h"

extern char patched[];
__asm__(".pushsection .text\n"
        "patched: mov $1, %eax\n"
        "ret\n"
        ".popsection");

int main(void)
{
    char *page = patched - (uintptr_t)patched % PAGE;
    RETURNS(patched, 1);
    CHECK(mprotect(page, 2 * PAGE, ALL_ACCESS) == 0);
    write_function(patched, 2);
    RETURNS(patched, 2);
    CHECK(madvise(page, 2 * PAGE, MADV_DONTNEED) == 0);
    RETURNS(patched, 1);
}
