/* A fork from any thread gives a child with just that thread, which can start its own. */
#include "threading.h"

static void *nothing(void *argument)
{
    return argument;
}

static void *fork_and_wait(void *number)
{
    pid_t child = checked_fork();
    if (child == 0) {
        CHECK_EQUAL(gettid(), getpid());
        _exit((long)join_thread(start_thread(nothing, number)));
    }
    CHECK_EQUAL(wait_for(child), number);
    return NULL;
}

int main(void)
{
    start_thread(wait_forever, NULL);
    start_thread(spin_forever, NULL);
    run_threads(3, fork_and_wait);
    fork_and_wait(NULL);
}
