/* exit in one thread ends the others, whether they spin or wait. */
// status: 5
#include "threading.h"

static void *end_process(void *unused)
{
    sleep_ms(3);
    puts("ending");
    exit(5);
}

int main(void)
{
    start_thread(spin_forever, NULL);
    start_thread(wait_forever, NULL);
    join_thread(start_thread(end_process, NULL));
}
