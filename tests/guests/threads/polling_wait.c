/* Loops that wait for another thread with calls that never block let it run. */
#include <sched.h>
#include <x86intrin.h>

#include "threading.h"

static volatile int stage;

static void *advance(void *unused)
{
    for (int next = 1; next <= 4; next++) {
        sleep_ms(1);
        stage = next;
    }
    return NULL;
}

int main(void)
{
    pthread_t thread = start_thread(advance, NULL);
    while (stage < 1)
        sched_yield();
    while (stage < 2)
        getppid();
    while (stage < 3)
        time(NULL);
    while (stage < 4)
        __rdtsc();
    join_thread(thread);
}
