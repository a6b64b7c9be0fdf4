/* A write shows in shared and private mappings, but not in a private page that has been stored to.
 */
#include "memory.h"

int main(void)
{
    int fd = file_of_pages("ab");
    char *shared = map(NULL, 2 * PAGE, PROT_READ, MAP_SHARED, fd, 0);
    char *private = map(NULL, 2 * PAGE, READ_WRITE, MAP_PRIVATE, fd, 0);
    store(private, 'p');
    CHECK_EQUAL(pwrite(fd, "xy", 2, PAGE - 1), 2);
    SEE(shared + PAGE - 1, 'x');
    SEE(shared + PAGE, 'y');
    SEE(private + PAGE - 1, 'a');
    SEE(private + PAGE, 'y');
}
