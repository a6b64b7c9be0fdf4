/* A MAP_GROWSDOWN mapping grows when the pages below it are touched. */
#include "memory.h"

int main(void)
{
    char *top = free_pages(4096) + 4095 * PAGE;
    map(top, PAGE, READ_WRITE, ANONYMOUS | MAP_GROWSDOWN | MAP_FIXED, -1, 0);
    for (int i = 1; i <= 100; i++)
        store(top - i * PAGE, i);
    SEE(top - 100 * PAGE, 100);
    CHECK(mprotect(top, PAGE, PROT_READ | PROT_GROWSDOWN) == 0);
    CHECK_EQUAL(fault_of(top - 100 * PAGE, PROT_WRITE), SIGSEGV);
}
