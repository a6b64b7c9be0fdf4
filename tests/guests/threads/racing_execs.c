/* Of several threads that exec at once, one wins. */
#include "threading.h"

static pthread_barrier_t ready;

static void *replace(void *unused)
{
    pthread_barrier_wait(&ready);
    execl("/bin/echo", "echo", "once", NULL);
    abort();
}

int main(void)
{
    pthread_barrier_init(&ready, NULL, 4);
    run_threads(4, replace);
}
