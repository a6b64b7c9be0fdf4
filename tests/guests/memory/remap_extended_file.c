/* A file and its mapping grow in turn, with writes and stores in what the file has gained. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("a");
    char *pages = map(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    CHECK(ftruncate(fd, 8 * PAGE) == 0);
    CHECK_EQUAL(pwrite(fd, "w", 1, 3 * PAGE), 1);
    pages = remap(pages, PAGE, 8 * PAGE, MREMAP_MAYMOVE, NULL);
    SEE(pages + 3 * PAGE, 'w');
    store(pages + 6 * PAGE, 's');
    remap(pages, 8 * PAGE, PAGE, 0, NULL);
    CHECK(ftruncate(fd, 16 * PAGE) == 0);
    pages = remap(pages, PAGE, 16 * PAGE, MREMAP_MAYMOVE, NULL);
    SEE(pages + 6 * PAGE, 's');
    SEE(pages + 15 * PAGE, 0);
}
