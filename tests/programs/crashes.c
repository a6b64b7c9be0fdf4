/* Prints a line, and then crashes in crash() in the way that its argument names. */
#include <sys/resource.h>

#include "threading.h"

static volatile int zero;

__attribute__((noipa)) static int recurse(int depth)
{
    volatile int frame[32] = {depth};
    return zero ? 0 : recurse(depth + 1) + frame[0];
}

__attribute__((noipa)) static void *crash(void *manner)
{
    if (strcmp(manner, "store") == 0 || strcmp(manner, "thread") == 0)
        *(volatile int *)(long)zero = 1;
    if (strcmp(manner, "call") == 0)
        ((void (*)(void))(long)zero)();
    if (strcmp(manner, "divide") == 0)
        zero = 7 / zero;
    if (strcmp(manner, "trap") == 0)
        __asm__ volatile("ud2");
    if (strcmp(manner, "overflow") == 0)
        zero = recurse(0);
    if (strcmp(manner, "abort") == 0)
        abort();
    SAY("survived\n");
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 19, 1 << 19}) == 0);
    SAY("about to crash\n");
    if (strcmp(argv[1], "thread") == 0)
        join_thread(start_thread(crash, argv[1]));
    crash(argv[1]);
}
