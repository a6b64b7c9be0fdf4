/* A process that shares its parent's memory runs beside it, and ends alone. */
#include <sched.h>

#include "check.h"

static volatile int stage;

static int run(void *unused)
{
    while (stage != 1)
        continue;
    stage = 2;
    syscall(SYS_exit_group, 3);
    return 0;
}

int main(void)
{
    char *stack = map_pages(8, PROT_READ | PROT_WRITE) + 8 * PAGE;
    pid_t child = clone(run, stack, CLONE_VM | SIGCHLD, NULL);
    stage = 1;
    CHECK_EQUAL(wait_for(child), 3);
    CHECK_EQUAL(stage, 2);
}
