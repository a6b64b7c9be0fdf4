/* Each thread has its own thread-local variables, errno and keys, whose destructors run. */
#include "threading.h"

static __thread volatile long own = 7;
static pthread_key_t key;
static _Atomic long destroyed;

static void destroy(void *value)
{
    destroyed += (long)value;
}

static void *use_locals(void *number)
{
    CHECK_EQUAL(own, 7);
    own = (long)number;
    pthread_setspecific(key, (char *)number + 1);
    errno = 1000 + own;
    sleep_ms(3);
    CHECK_EQUAL(own, number);
    CHECK_EQUAL(errno, 1000 + own);
    return NULL;
}

int main(void)
{
    pthread_key_create(&key, destroy);
    run_threads(4, use_locals);
    CHECK_EQUAL(destroyed, 1 + 2 + 3 + 4);
}
