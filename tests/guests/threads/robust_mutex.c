/* A robust mutex whose owner ends goes to a waiter, and to one who comes later. */
#include "threading.h"

static pthread_mutex_t mutexes[2];
static pthread_barrier_t locked;

static void *lock_and_end(void *unused)
{
    pthread_mutex_lock(&mutexes[0]);
    pthread_mutex_lock(&mutexes[1]);
    pthread_barrier_wait(&locked);
    sleep_ms(5);
    return NULL;
}

static void check(int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    for (int index = 0; index < 2; index++)
        CHECK_EQUAL(pthread_mutex_init(&mutexes[index], &attributes), 0);

    pthread_t owner = start_thread(lock_and_end, NULL);
    pthread_barrier_wait(&locked);
    CHECK_EQUAL(pthread_mutex_lock(&mutexes[0]), EOWNERDEAD);
    join_thread(owner);
    CHECK_EQUAL(pthread_mutex_trylock(&mutexes[1]), EOWNERDEAD);
    for (int index = 0; index < 2; index++) {
        CHECK_EQUAL(pthread_mutex_consistent(&mutexes[index]), 0);
        CHECK_EQUAL(pthread_mutex_unlock(&mutexes[index]), 0);
    }
}

int main(void)
{
    pthread_barrier_init(&locked, NULL, 2);
    check(PTHREAD_PRIO_NONE);
    check(PTHREAD_PRIO_INHERIT);
}
