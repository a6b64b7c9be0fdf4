/* A thread that watches another's buffer sees a read fill it at the same time in the replay. */
// output: varies
#include "threading.h"

static int ends[2];
static volatile char buffer[3 * PAGE];

static void *fill(void *unused)
{
    CHECK_EQUAL(read(ends[0], (char *)buffer, sizeof buffer), 1);
    return NULL;
}

int main(void)
{
    CHECK(pipe(ends) == 0);
    pthread_t thread = start_thread(fill, NULL);
    sleep_ms(3);
    buffer[1] = 'k';
    CHECK_EQUAL(write(ends[1], "x", 1), 1);
    long spins = 0;
    while (!buffer[0])
        spins++;
    join_thread(thread);
    CHECK_EQUAL(buffer[1], 'k');
    SAY("%ld\n", spins);
}
