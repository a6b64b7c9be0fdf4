/* Waiters move to another futex, and FUTEX_WAKE_OP writes that one's word and wakes them. */
#include "threading.h"

static volatile int first, second, unused_word;

static void *wait_on_first(void *unused)
{
    CHECK_EQUAL(futex(&first, FUTEX_WAIT_PRIVATE, 0), 0);
    CHECK_EQUAL(second, 5);
    return NULL;
}

int main(void)
{
    pthread_t threads[] = {start_thread(wait_on_first, NULL), start_thread(wait_on_first, NULL)};
    for (int moved = 0; moved < 2; sleep_ms(1))
        moved += syscall(SYS_futex, &first, FUTEX_CMP_REQUEUE_PRIVATE, 0, 2, &second, 0);
    int add_five = FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_EQ, 0);
    CHECK_EQUAL(syscall(SYS_futex, &unused_word, FUTEX_WAKE_OP_PRIVATE, 1, 2, &second, add_five),
                2);
    join_thread(threads[0]);
    join_thread(threads[1]);
}
