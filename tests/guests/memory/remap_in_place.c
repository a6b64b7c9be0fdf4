/* mremap shrinks and grows in place, and fails if it may not move past a neighbour. */
#include "memory.h"

int main(void)
{
    char *pages = map_pages(4, READ_WRITE);
    memset(pages, 1, 4 * PAGE);
    CHECK(mprotect(pages + 3 * PAGE, PAGE, PROT_READ) == 0);
    CHECK(remap(pages, 3 * PAGE, PAGE, 0, NULL) == pages);
    CHECK(!is_mapped(pages + PAGE));
    CHECK(remap(pages, PAGE, 3 * PAGE, 0, NULL) == pages);
    SEE(pages, 1);
    SEE(pages + 2 * PAGE, 0);
    CHECK_FAILS(mremap(pages, 3 * PAGE, 4 * PAGE, 0), ENOMEM);
    SEE(pages + 3 * PAGE, 1);
}
