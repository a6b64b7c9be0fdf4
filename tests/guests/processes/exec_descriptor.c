/* A program that is only in memory is run through a descriptor that exec closes. */
#include <sys/sendfile.h>

#include "check.h"

int main(int argc, char **argv)
{
    if (argc > 1)
        return puts(argv[1]) < 0;
    int copy = memfd_create("program", MFD_CLOEXEC);
    CHECK(sendfile(copy, open(argv[0], O_RDONLY), NULL, 1 << 30) > 0);
    return fexecve(copy, (char *[]){"copy", "from memory", NULL}, environ);
}
