/* A signal reaches a loop in which every block stops for the engine. */
#include <cpuid.h>
#include <x86intrin.h>

#include "signalling.h"

static _Alignas(16) char image[512];

#define UNTIL_SIGNALLED(statement)                              \
    for (signals_seen = 0, alarm_in_us(500, 0); !signals_seen;) \
    statement

int main(void)
{
    handle_signal(SIGALRM, count_signal, 0);
    UNTIL_SIGNALLED(__rdtsc());
    UNTIL_SIGNALLED(_fxsave64(image));
    UNTIL_SIGNALLED(time(NULL));
    UNTIL_SIGNALLED(getppid());
}
