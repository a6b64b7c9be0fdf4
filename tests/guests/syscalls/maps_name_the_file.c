/* A line of /proc/self/maps has its file's offset, device and inode, as the kernel writes them. */
#include <sys/sysmacros.h>

#include "calls.h"

int main(void)
{
    int fd = file_holding("two words", "");
    CHECK(ftruncate(fd, 3 * PAGE) == 0);
    char *memory = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 2 * PAGE);
    struct stat status;
    CHECK(fstat(fd, &status) == 0);

    char head[128];
    char expected[4400];
    snprintf(head, sizeof head, "%08lx-%08lx r--s 00002000 %02x:%02x %lu", (long)memory,
             (long)memory + PAGE, major(status.st_dev), minor(status.st_dev), status.st_ino);
    snprintf(expected, sizeof expected, "%-72s %s\n", head, realpath("two words", NULL));
    char *maps = read_rest(open("/proc/self/maps", O_RDONLY));
    /* On some file systems the kernel's own two answers for the device differ. */
    CHECK(strstr(maps, strstr(expected, "  /")));
    REQUIRE(strstr(maps, expected));
}
