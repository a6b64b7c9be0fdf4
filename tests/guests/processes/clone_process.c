/* clone starts a process on a new stack, with its own exit signal and a descriptor for it. */
#include <poll.h>
#include <sched.h>

#include "signalling.h"

static int value = 1;

static int run(void *argument)
{
    return value += (long)argument;
}

int main(void)
{
    handle_signal(SIGUSR1, count_signal, SA_RESTART);
    char *stack = map_pages(4, PROT_READ | PROT_WRITE) + 4 * PAGE;
    int descriptor = -1;
    pid_t child = clone(run, stack, CLONE_PIDFD | SIGUSR1, (void *)5, &descriptor);
    CHECK_EQUAL(TEMP_FAILURE_RETRY(poll(&(struct pollfd){descriptor, POLLIN}, 1, -1)), 1);
    CHECK_EQUAL(wait_for(child), 6);
    CHECK_EQUAL(signals_seen, 1);
    CHECK_EQUAL(value, 1);
}
