/* Pages past the end of a file raise SIGBUS until the file grows. */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("a");
    char *pages = map(NULL, 64 * GB, PROT_READ, MAP_SHARED, fd, 0);
    CHECK_EQUAL(fault_of(pages + PAGE, PROT_READ), SIGBUS);
    CHECK_EQUAL(pwrite(fd, "z", 1, 3 * PAGE), 1);
    SEE(pages + PAGE, 0);
    SEE(pages + 3 * PAGE, 'z');
    CHECK_EQUAL(fault_of(pages + 4 * PAGE, PROT_READ), SIGBUS);
}
