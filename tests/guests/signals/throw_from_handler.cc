/* A C++ exception unwinds through a signal frame to the code that faulted. */
// flags: -fnon-call-exceptions
#include "signalling.h"

static void throw_number(int number, siginfo_t *info, void *context)
{
    throw number;
}

int main()
{
    handle_signal(SIGSEGV, throw_number, SA_NODEFER);
    volatile int *volatile null = nullptr;
    for (int round = 0; round < 3; round++) {
        try {
            *null = 1;
        } catch (int number) {
            signals_seen += number == SIGSEGV;
        }
    }
    CHECK_EQUAL(signals_seen, 3);
}
