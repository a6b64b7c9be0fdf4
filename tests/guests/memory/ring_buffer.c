/* One memory mapped twice in a row wraps around, for the kernel's writes too. */
#include "memory.h"

int main(void)
{
    int fd = memfd_create("ring", 0), ends[2];
    CHECK(ftruncate(fd, PAGE) == 0 && pipe(ends) == 0);
    char *ring = map_pages(2, PROT_NONE);
    map(ring, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
    map(ring + PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0);
    store(ring + PAGE + 9, 's');
    SEE(ring + 9, 's');
    CHECK_EQUAL(write(ends[1], "xy", 2), 2);
    CHECK_EQUAL(read(ends[0], ring + PAGE - 1, 2), 2);
    SEE(ring, 'y');
    SEE(ring + 2 * PAGE - 1, 'x');
}
