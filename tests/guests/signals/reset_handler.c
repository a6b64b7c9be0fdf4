/* Under SA_RESETHAND the second signal takes the default action. */
// signal: SIGUSR1
#include "signalling.h"

int main(void)
{
    handle_signal(SIGUSR1, count_signal, SA_RESETHAND);
    raise(SIGUSR1);
    struct sigaction action;
    CHECK(sigaction(SIGUSR1, NULL, &action) == 0);
    CHECK(action.sa_handler == SIG_DFL);
    SAY("%d\n", signals_seen);
    raise(SIGUSR1);
}
