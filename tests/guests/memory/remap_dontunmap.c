/* MREMAP_DONTUNMAP takes the pages and leaves an empty mapping behind. */
#include "memory.h"

int main(void)
{
    char *source = map_pages(2, READ_WRITE);
    store(source + PAGE, 1);
    char *moved = mremap(source, 2 * PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    REQUIRE(moved != MAP_FAILED);
    SEE(moved + PAGE, 1);
    SEE(source + PAGE, 0);

    char *file = map(NULL, PAGE, READ_WRITE, MAP_PRIVATE, file_of_pages("a"), 0);
    store(file, 'p');
    moved = mremap(file, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_DONTUNMAP, NULL);
    REQUIRE(moved != MAP_FAILED);
    SEE(moved, 'p');
    SEE(file, 'a');
}
