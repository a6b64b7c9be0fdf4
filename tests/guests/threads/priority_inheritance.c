/* Contended PI mutexes, whose words the kernel writes, exclude and time out. */
#include "threading.h"

static pthread_mutex_t mutex;
static long total;

static void *add(void *unused)
{
    for (int round = 0; round < 20; round++) {
        CHECK_EQUAL(pthread_mutex_lock(&mutex), 0);
        long before = total;
        usleep(50);
        total = before + 1;
        CHECK_EQUAL(pthread_mutex_unlock(&mutex), 0);
    }
    return NULL;
}

static void *give_up(void *unused)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    CHECK_EQUAL(pthread_mutex_timedlock(&mutex, &now), ETIMEDOUT);
    return NULL;
}

int main(void)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    REQUIRE(pthread_mutex_init(&mutex, &attributes) == 0);
    run_threads(4, add);
    CHECK_EQUAL(total, 80);
    pthread_mutex_lock(&mutex);
    run_threads(1, give_up);
    CHECK_EQUAL(pthread_mutex_unlock(&mutex), 0);
}
