/* A waiter moves from a plain futex to a PI one, and wakes as its owner. */
#include "threading.h"

static volatile int condition, lock;

static void *wait_for_lock(void *unused)
{
    CHECK_EQUAL(syscall(SYS_futex, &condition, FUTEX_WAIT_REQUEUE_PI_PRIVATE, 0, NULL, &lock, 0),
                0);
    CHECK_EQUAL(lock & FUTEX_TID_MASK, gettid());
    CHECK_EQUAL(futex(&lock, FUTEX_UNLOCK_PI_PRIVATE, 0), 0);
    return NULL;
}

int main(void)
{
    pthread_t thread = start_thread(wait_for_lock, NULL);
    for (long moved = 0; moved != 1; sleep_ms(1)) {
        CHECK_EQUAL(futex(&lock, FUTEX_LOCK_PI_PRIVATE, 0), 0);
        moved = syscall(SYS_futex, &condition, FUTEX_CMP_REQUEUE_PI_PRIVATE, 1, 0, &lock, 0);
        CHECK(moved >= 0);
        CHECK_EQUAL(futex(&lock, FUTEX_UNLOCK_PI_PRIVATE, 0), 0);
    }
    join_thread(thread);
}
