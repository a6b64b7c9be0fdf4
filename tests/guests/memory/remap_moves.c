/* A mapping that grows and moves again and again keeps its content. */
#include "memory.h"

int main(void)
{
    size_t length = PAGE;
    char *pages = map_pages(1, READ_WRITE);
    for (int round = 1; round <= 40; round++) {
        store(pages + length - PAGE, round);
        /* A neighbour forces the move; the address may have one already. */
        mmap(pages + length, PAGE, PROT_NONE, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
        char *moved = remap(pages, length, length + PAGE, MREMAP_MAYMOVE, NULL);
        CHECK(moved != pages && !is_mapped(pages));
        pages = moved;
        length += PAGE;
    }
    for (int round = 1; round <= 40; round++)
        SEE(pages + (round - 1) * PAGE, round);
    SEE(pages + length - 1, 0);
}
