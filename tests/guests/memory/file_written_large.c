/* A long write shows in a mapping that cannot be read at the time, zeros and all. */
#include "memory.h"

static char bytes[MB];

int main(void)
{
    int fd = file_of_pages("abcdefghijklmnopqrstuvwxyz");
    char *pages = map(NULL, 2 * MB, PROT_NONE, MAP_SHARED, fd, 0);
    bytes[MB - 1] = 'e';
    CHECK_EQUAL(pwrite(fd, bytes, MB, 5), MB);
    CHECK(mprotect(pages, 2 * MB, PROT_READ) == 0);
    SEE(pages + 4, 'a');
    SEE(pages + 5, 0);
    SEE(pages + 20 * PAGE, 0);
    SEE(pages + MB + 4, 'e');
}
