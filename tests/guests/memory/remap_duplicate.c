/* mremap with an old size of 0 maps shared memory again, with parts that were unmapped. */
#include "memory.h"

int main(void)
{
    char *first = map(NULL, 2 * PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    memset(first, 1, 2 * PAGE);
    CHECK(munmap(first + PAGE, PAGE) == 0);
    char *second = remap(first, 0, 2 * PAGE, MREMAP_MAYMOVE, NULL);
    SEE(second, 1);
    SEE(second + PAGE, 1);
    store(second, 2);
    SEE(first, 2);
    char *moved = remap(second, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, free_pages(2));
    store(first, 3);
    SEE(moved, 3);
}
