/* A thousand threads are alive at once. */
#include "threading.h"

enum {
    COUNT = 1000
};
static pthread_barrier_t barrier;
static _Atomic long total;

static void *meet(void *number)
{
    pthread_barrier_wait(&barrier);
    total += (long)number;
    return NULL;
}

int main(void)
{
    pthread_barrier_init(&barrier, NULL, COUNT);
    run_threads(COUNT, meet);
    CHECK_EQUAL(total, COUNT * (COUNT - 1) / 2);
}
