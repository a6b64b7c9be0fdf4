/* What a truncation cuts from under a mapping comes back as zeros, private stores included. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("abc");
    char *shared = map(NULL, 3 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
    char *private = map(NULL, 3 * PAGE, READ_WRITE, MAP_PRIVATE, fd, 0);
    store(private + 2 * PAGE, 'p');
    CHECK(ftruncate(fd, 100) == 0);
    SEE(shared + 99, 'a');
    SEE(shared + 100, 0);
    CHECK_EQUAL(fault_of(shared + PAGE, PROT_READ), SIGBUS);
    CHECK(ftruncate(fd, 3 * PAGE) == 0);
    SEE(shared + PAGE, 0);
    SEE(private + 2 * PAGE, 0);

    CHECK(open("data", O_WRONLY | O_TRUNC) >= 0);
    CHECK(truncate("data", PAGE) == 0);
    SEE(shared, 0);
}
