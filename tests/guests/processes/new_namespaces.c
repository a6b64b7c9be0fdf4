/* A child is the first process of a new PID namespace, and starts threads and programs there. */
#include <sched.h>

#include "threading.h"

static void *nothing(void *unused)
{
    return NULL;
}

int main(void)
{
    REQUIRE(unshare(CLONE_NEWUSER | CLONE_NEWPID) == 0);
    pid_t child = checked_fork();
    if (child == 0) {
        SAY("%d\n", getpid());
        run_threads(2, nothing);
        _exit(system("/bin/echo $$ $PPID >/dev/null; /bin/echo inside"));
    }
    CHECK_EQUAL(wait_for(child), 0);
}
