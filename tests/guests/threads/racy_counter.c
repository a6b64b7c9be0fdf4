/* The outcome of a data race is the same in the replay. */
// output: varies
#include "threading.h"

static volatile unsigned long value = 1;

static void *scramble(void *number)
{
    for (int round = 0; round < 8000000; round++)
        value = value * 3 + (long)number;
    return NULL;
}

int main(void)
{
    run_threads(3, scramble);
    SAY("%lx\n", value);
}
