/* Every signal that a program may handle is the program's: to block, send and catch. */
#include "signalling.h"

int main(void)
{
    for (int number = 1; number <= SIGRTMAX; number++) {
        bool is_glibcs = number > SIGSYS && number < SIGRTMIN;
        if (number == SIGKILL || number == SIGSTOP || is_glibcs)
            continue;
        signals_seen = 0;
        handle_signal(number, count_signal, 0);
        mask_signal(SIG_BLOCK, number);
        CHECK(kill(getpid(), number) == 0);
        SAY("%d: %d %d", number, is_pending(number), signals_seen);
        mask_signal(SIG_UNBLOCK, number);
        SAY(" %d\n", signals_seen);
        CHECK_EQUAL(signals_seen, 1);
    }
}
