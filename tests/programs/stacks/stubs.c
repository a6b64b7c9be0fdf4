/* Calls through the PLT: bound lazily, resolved by an IFUNC, and on into the vDSO. */
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "work.h"

KEEP static void calls(const char *text)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    sink += strlen(text) + getpid();
}

int main(int argc, char **argv)
{
    calls(argv[argc - 1]);
    calls(argv[argc - 1]);
    return 0;
}
