/* Whenever the kernel takes pages after MADV_FREE, a replay sees what the program saw. */
// output: varies
#include "memory.h"

int main(void)
{
    char *pages = map_pages(2, READ_WRITE);
    memset(pages, 1, 2 * PAGE);
    CHECK(madvise(pages, 2 * PAGE, MADV_FREE) == 0);
    store(pages, 2);
    madvise(pages, 2 * PAGE, MADV_PAGEOUT);
    SEE(pages, 2);
    SAY("%d %d\n", pages[1], pages[PAGE]);
    char *file = map(NULL, PAGE, READ_WRITE, MAP_PRIVATE, file_of_pages("a"), 0);
    CHECK_FAILS(madvise(file, PAGE, MADV_FREE), EINVAL);
}
