/* The places that a profiling timer interrupts are in the program, and the same in the replay. */
// output: varies
#include "signalling.h"

extern char __executable_start[], etext[];
static volatile bool is_spinning;
static volatile long spins;

static void report(int number, siginfo_t *info, void *context)
{
    char *pc = (char *)SAVED(context, RIP);
    if (!is_spinning)
        return;
    CHECK(pc >= __executable_start && pc < etext);
    SAY("%p %ld\n", pc, spins);
    signals_seen++;
}

int main(void)
{
    handle_signal(SIGPROF, report, 0);
    CHECK(setitimer(ITIMER_PROF, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL) == 0);
    is_spinning = true;
    while (signals_seen < 4)
        spins += spins % 3 ? 1 : 2;
    is_spinning = false;
}
