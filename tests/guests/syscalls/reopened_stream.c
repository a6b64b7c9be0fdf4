/* A standard stream that is opened again by a name is still that stream. */
#include "calls.h"

int main(void)
{
    dprintf(open("/dev/stdout", O_WRONLY), "stdout\n");
    dprintf(open("/dev/stderr", O_WRONLY), "stderr\n");
    dprintf(open("/dev/fd/1", O_WRONLY), "fd\n");
    CHECK_EQUAL(dup2(2, 30), 30);
    dprintf(open("/proc/self/fd/30", O_WRONLY), "proc\n");
    dprintf(openat(open("/proc/thread-self/fd", O_RDONLY), "1", O_WRONLY), "relative\n");
    file_holding("1", "not printed\n");
    file_holding("stdout", "not printed\n");
}
