/* A file mapping that grows shows more of its file, which may be closed and deleted by then. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("abcd");
    char *pages = map(NULL, PAGE, READ_WRITE, MAP_PRIVATE, fd, PAGE);
    CHECK(close(fd) == 0 && unlink("data") == 0);
    store(pages, 'p');
    pages = remap(pages, PAGE, 100 * PAGE, MREMAP_MAYMOVE, NULL);
    SEE(pages, 'p');
    SEE(pages + PAGE, 'c');
    SEE(pages + 3 * PAGE - 1, 'd');
    CHECK_EQUAL(fault_of(pages + 3 * PAGE, PROT_READ), SIGBUS);
}
