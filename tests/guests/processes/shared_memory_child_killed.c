/* A process that shares its parent's memory is killed before it runs, or execs, and the parent goes
 * on. */
#include <sched.h>

#include "threading.h"

static volatile int alive;

static int run(void *program)
{
    if (program)
        execl(program, program, NULL);
    for (;;)
        syscall(SYS_nanosleep, &(struct timespec){100}, NULL);
    return 0;
}

static pid_t start(char *program)
{
    char *stack = map_pages(8, PROT_READ | PROT_WRITE) + 8 * PAGE;
    alive = 1;
    return clone(run, stack, CLONE_VM | CLONE_CHILD_CLEARTID | SIGCHLD, program, NULL, NULL,
                 &alive);
}

int main(void)
{
    CHECK_EQUAL(wait_for(start("/bin/true")), 0);
    CHECK_EQUAL(alive, 0);
    pid_t child = start(NULL);
    CHECK(kill(child, SIGKILL) == 0);
    CHECK_EQUAL(wait_for(child), -SIGKILL);
    CHECK_EQUAL(alive, 0);
}
