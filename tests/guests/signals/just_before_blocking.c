/* A signal is never left waiting behind the blocking call that needs its handler. */
#include "signalling.h"

static int ends[2];

static void fill(int number, siginfo_t *info, void *context)
{
    CHECK_EQUAL(write(ends[1], "x", 1), 1);
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    handle_signal(SIGALRM, fill, SA_RESTART);
    for (int round = 0; round < 1500; round++) {
        alarm_in_us(1 + round % 20, 0);
        for (volatile int delay = round * 7 % 3000; delay > 0; delay--)
            continue;
        char byte;
        CHECK_EQUAL(read(ends[0], &byte, 1), 1);
    }
}
