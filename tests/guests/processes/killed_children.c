/* Children are killed as they start, compute, wait and make calls. */
#include "threading.h"

static void live(int manner)
{
    if (manner == 0)
        spin_forever(NULL);
    if (manner == 1)
        wait_forever(NULL);
    for (;;)
        munmap(map_pages(1, PROT_READ), PAGE);
}

int main(void)
{
    for (int round = 0; round < 12; round++) {
        int number = round % 2 ? SIGKILL : SIGTERM;
        pid_t child = checked_fork();
        if (child == 0)
            live(round % 3);
        if (round >= 6)
            sleep_ms(3);
        CHECK(kill(child, number) == 0);
        CHECK_EQUAL(wait_for(child), -number);
    }
}
