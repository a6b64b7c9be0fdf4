/* A timer's handler leaves a spin loop and a blocking call with siglongjmp, many times. */
// output: varies
#include <setjmp.h>

#include "signalling.h"

static sigjmp_buf resume;
static volatile long spins;

static void leave(int number, siginfo_t *info, void *context)
{
    siglongjmp(resume, ++signals_seen);
}

int main(void)
{
    handle_signal(SIGALRM, leave, 0);
    sigsetjmp(resume, true);
    if (signals_seen < 20) {
        alarm_in_us(300, 0);
        if (signals_seen % 2)
            pause();
        for (;;)
            spins++;
    }
    SAY("%ld\n", spins);
}
