/* Threads take turns through a mutex and a condition variable. */
#include "threading.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static long turn;

static void *take_turns(void *number)
{
    for (int round = 0; round < 50; round++) {
        pthread_mutex_lock(&mutex);
        while (turn % 4 != (long)number)
            pthread_cond_wait(&changed, &mutex);
        SAY("%ld\n", turn++);
        pthread_cond_broadcast(&changed);
        pthread_mutex_unlock(&mutex);
    }
    return NULL;
}

int main(void)
{
    run_threads(4, take_turns);
}
