/* A fault in one thread ends them all. */
// signal: SIGSEGV
#include "threading.h"

static void *crash(void *null)
{
    SAY("before\n");
    *(volatile int *)null = 1;
    return NULL;
}

int main(void)
{
    start_thread(spin_forever, NULL);
    join_thread(start_thread(crash, NULL));
}
