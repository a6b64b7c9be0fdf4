/* MREMAP_FIXED replaces the destination while it shrinks or grows the source. */
#include "memory.h"

int main(void)
{
    char *source = map_pages(3, READ_WRITE), *target = map_pages(4, READ_WRITE);
    memset(source, 1, 3 * PAGE);
    memset(target, 2, 4 * PAGE);
    CHECK(remap(source, 3 * PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target);
    CHECK(!is_mapped(source) && !is_mapped(source + 2 * PAGE));
    SEE(target, 1);
    SEE(target + PAGE, 2);
    remap(target, PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, target + 2 * PAGE);
    SEE(target + 2 * PAGE, 1);
    SEE(target + 3 * PAGE, 0);
}
