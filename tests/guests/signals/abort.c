/* abort ends the program although its handler returns. */
// signal: SIGABRT
#include "signalling.h"

static void report(int number, siginfo_t *info, void *context)
{
    SAY("handled\n");
}

int main(void)
{
    handle_signal(SIGABRT, report, 0);
    abort();
}
