/* /proc/self/fd lists only the program's descriptors, with any size of buffer. */
#include <dirent.h>

#include "calls.h"

static void list(const char *path, size_t room)
{
    int directory = open(path, O_RDONLY);
    _Alignas(8) char buffer[4096];
    for (long size; (size = getdents64(directory, buffer, room)) != 0;) {
        CHECK(size > 0);
        for (long at = 0; at < size; at += ((struct dirent64 *)(buffer + at))->d_reclen)
            SAY("%s ", ((struct dirent64 *)(buffer + at))->d_name);
    }
    SAY("\n");
    close(directory);
}

int main(void)
{
    list("/proc/self/fd", 4096);
    dup2(1, 1500);
    list("/dev/fd", 4096);
    list("/proc/thread-self/fdinfo", 24);
}
