/* The parent's other threads run while a vfork child does. */
#include "threading.h"

static volatile int stage;

static void *answer(void *unused)
{
    while (stage != 1)
        sleep_ms(1);
    stage = 2;
    return NULL;
}

int main(void)
{
    pthread_t thread = start_thread(answer, NULL);
    pid_t child = vfork();
    if (child == 0) {
        stage = 1;
        while (stage != 2)
            continue;
        execl("/bin/true", "true", NULL);
        _exit(1);
    }
    CHECK_EQUAL(wait_for(child), 0);
    join_thread(thread);
}
