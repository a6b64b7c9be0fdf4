/* A thread that spins on a buffer sees another's read fill it, at the same time in the replay. */
// output: varies
#include "calls.h"

static int ends[2];
static volatile char byte;

static void *read_byte(void *unused)
{
    CHECK_EQUAL(read(ends[0], (char *)&byte, 1), 1);
    return unused;
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    start_thread(read_byte, NULL);
    sleep_ms(5);
    CHECK_EQUAL(write(ends[1], "x", 1), 1);
    long spins = 0;
    while (!byte)
        spins++;
    SAY("%ld\n", spins);
}
