/* Functions that have several names, or are cloned and split by the compiler. */
#include "work.h"

KEEP static void __internal_name(void)
{
    SPIN(10);
}

void public_name(void) __attribute__((alias("__internal_name")));
void __public_name(void) __attribute__((alias("__internal_name")));
void old_name(void) __attribute__((weak, alias("__internal_name")));

__attribute__((cold)) KEEP static void rarely(void)
{
    SPIN(10);
}

__attribute__((noinline)) static void cloned(long rounds, long step)
{
    SPIN(rounds * step);
}

KEEP static void split(int is_rare)
{
    if (is_rare) {
        rarely();
        sink += 2;
    }
    sink++;
}

int main(int argc, char **argv)
{
    public_name();
    cloned(argc, 10);
    cloned(argc + 1, 10);
    split(argv[0] != 0);
    return 0;
}
