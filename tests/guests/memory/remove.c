/* MADV_REMOVE punches a hole that every mapping of the memory shows. */
#include "memory.h"

int main(void)
{
    int fd = memfd_create("holes", 0);
    CHECK(ftruncate(fd, 2 * PAGE) == 0);
    char *first = map(NULL, 2 * PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    char *second = map(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
    memset(first, 1, 2 * PAGE);
    CHECK(madvise(first + PAGE, PAGE, MADV_REMOVE) == 0);
    SEE(second, 1);
    SEE(second + PAGE, 0);
    store(first + PAGE, 2);
    SEE(second + PAGE, 2);
    CHECK_EQUAL(fault_of(second + PAGE, PROT_WRITE), SIGSEGV);
}
