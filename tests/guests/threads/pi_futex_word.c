/* The word of a PI futex shows its owner and its waiters to a thread that watches it. */
#include "threading.h"

static volatile int word;

static void *contend(void *unused)
{
    CHECK_EQUAL(futex(&word, FUTEX_LOCK_PI_PRIVATE, 0), 0);
    CHECK_EQUAL(word & FUTEX_TID_MASK, gettid());
    CHECK_EQUAL(futex(&word, FUTEX_UNLOCK_PI_PRIVATE, 0), 0);
    return NULL;
}

int main(void)
{
    CHECK_EQUAL(futex(&word, FUTEX_TRYLOCK_PI_PRIVATE, 0), 0);
    CHECK_EQUAL(word, gettid());
    CHECK_FAILS(futex(&word, FUTEX_LOCK_PI_PRIVATE, 0), EDEADLK);
    pthread_t thread = start_thread(contend, NULL);
    while (!(word & FUTEX_WAITERS))
        continue;
    CHECK_EQUAL(futex(&word, FUTEX_UNLOCK_PI_PRIVATE, 0), 0);
    join_thread(thread);
    CHECK_EQUAL(word, 0);
    CHECK_FAILS(futex(&word, FUTEX_UNLOCK_PI_PRIVATE, 0), EPERM);
}
