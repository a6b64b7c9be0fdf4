/* A private mapping shows its part of a file, zeros after the end, and keeps stores to itself. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("abc");
    CHECK(ftruncate(fd, 2 * PAGE + 10) == 0);
    char *pages = map(NULL, 2 * PAGE, READ_WRITE, MAP_PRIVATE, fd, PAGE);
    SEE(pages, 'b');
    SEE(pages + PAGE + 9, 'c');
    SEE(pages + PAGE + 10, 0);
    store(pages, 'x');
    SEE(map(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, PAGE), 'b');
}
