/* Cancelling unwinds a thread that waits in a call, and one that spins. */
// flags: -fexceptions
#include "threading.h"

static pthread_barrier_t ready;
static _Atomic int cleaned;

static void clean(void *unused)
{
    cleaned++;
}

static void *until_cancelled(void *loop)
{
    pthread_cleanup_push(clean, NULL);
    pthread_barrier_wait(&ready);
    if (loop == spin_forever)
        pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    ((void *(*)(void *))loop)(NULL);
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    pthread_barrier_init(&ready, NULL, 3);
    pthread_t threads[] = {start_thread(until_cancelled, wait_forever),
                           start_thread(until_cancelled, spin_forever)};
    pthread_barrier_wait(&ready);
    sleep_ms(3);
    for (int index = 0; index < 2; index++) {
        pthread_cancel(threads[index]);
        CHECK(join_thread(threads[index]) == PTHREAD_CANCELED);
    }
    CHECK_EQUAL(cleaned, 2);
}
