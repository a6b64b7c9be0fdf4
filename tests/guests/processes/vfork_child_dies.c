/* The parent goes on when its vfork child fails to exec, crashes or is killed. */
#include "check.h"

static volatile int stage;

static int run_child(int manner)
{
    pid_t child = vfork();
    if (child == 0) {
        stage++;
        if (manner == SIGILL)
            __builtin_trap();
        if (manner)
            kill(getpid(), manner);
        execl("missing", "missing", NULL);
        _exit(errno);
    }
    return wait_for(child);
}

int main(void)
{
    CHECK_EQUAL(run_child(0), ENOENT);
    CHECK_EQUAL(run_child(SIGILL), -SIGILL);
    CHECK_EQUAL(run_child(SIGTERM), -SIGTERM);
    CHECK_EQUAL(run_child(SIGKILL), -SIGKILL);
    CHECK_EQUAL(stage, 4);
}
