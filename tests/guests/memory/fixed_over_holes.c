/* MAP_FIXED replaces mappings and the holes between them, and nothing beside. */
#include "memory.h"

int main(void)
{
    char *pages = map_pages(6, READ_WRITE);
    memset(pages, 7, 6 * PAGE);
    CHECK(munmap(pages + 2 * PAGE, PAGE) == 0);
    CHECK_EQUAL(fault_of(pages + 2 * PAGE, PROT_READ), SIGSEGV);
    map(pages + PAGE, 4 * PAGE, READ_WRITE, ANONYMOUS | MAP_FIXED, -1, 0);
    SEE(pages + PAGE - 1, 7);
    SEE(pages + PAGE, 0);
    SEE(pages + 2 * PAGE, 0);
    SEE(pages + 5 * PAGE - 1, 0);
    SEE(pages + 5 * PAGE, 7);
}
