/* A thread that waits for any signal at all gets only those that were sent. */
#include "signalling.h"
#include "threading.h"

static sigset_t all;

static void *take_signal(void *unused)
{
    CHECK_EQUAL(sigwaitinfo(&all, NULL), SIGTERM);
    return NULL;
}

int main(void)
{
    sigfillset(&all);
    CHECK(sigprocmask(SIG_BLOCK, &all, NULL) == 0);
    start_thread(spin_forever, NULL);
    pthread_t thread = start_thread(take_signal, NULL);
    for (volatile int spins = 0; spins < 30000000; spins++)
        continue;
    CHECK(kill(getpid(), SIGTERM) == 0);
    join_thread(thread);
}
