/* MADV_DONTNEED clears private memory on both sides of a hole, and leaves shared memory alone. */
#include "memory.h"

int main(void)
{
    char *pages = map_pages(5, READ_WRITE);
    map(pages + 3 * PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    memset(pages, 1, 5 * PAGE);
    CHECK(munmap(pages + PAGE, PAGE) == 0);
    CHECK_FAILS(madvise(pages, 4 * PAGE, MADV_DONTNEED), ENOMEM);
    SEE(pages, 0);
    SEE(pages + 2 * PAGE, 0);
    SEE(pages + 3 * PAGE, 1);
    SEE(pages + 4 * PAGE, 1);
    CHECK_FAILS(madvise(pages + 1, PAGE, MADV_DONTNEED), EINVAL);
    CHECK_FAILS(madvise(pages, PAGE, 77), EINVAL);
}
