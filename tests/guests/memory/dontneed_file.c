/* MADV_DONTNEED takes a private mapping back to what its file holds now. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("ab");
    char *pages = map(NULL, 2 * PAGE, READ_WRITE, MAP_PRIVATE, fd, 0);
    memset(pages, 'p', 2 * PAGE);
    CHECK(madvise(pages + PAGE, PAGE, MADV_DONTNEED) == 0);
    SEE(pages, 'p');
    SEE(pages + PAGE, 'b');
    CHECK_EQUAL(pwrite(fd, "n", 1, 0), 1);
    close(fd);
    CHECK(madvise(pages, PAGE, MADV_DONTNEED) == 0);
    SEE(pages, 'n');
    SEE(pages + 1, 'a');
}
