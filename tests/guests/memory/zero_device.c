/* A mapping of /dev/zero is anonymous memory: no two share anything. */
#include "memory.h"

int main(void)
{
    int fd = open("/dev/zero", O_RDWR);
    char *private = map(NULL, PAGE, READ_WRITE, MAP_PRIVATE, fd, 0);
    char *first = map(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    char *second = map(NULL, PAGE, READ_WRITE, MAP_SHARED, fd, 0);
    store(first, 1);
    SEE(second, 0);
    SEE(private, 0);
}
