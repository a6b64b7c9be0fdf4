/* A program has no children but its own. */
#include "check.h"

int main(void)
{
    CHECK_FAILS(waitpid(-1, NULL, __WALL | WNOHANG), ECHILD);
    signal(SIGCHLD, SIG_IGN);
    if (checked_fork() == 0)
        _exit(0);
    CHECK_FAILS(waitpid(-1, NULL, __WALL), ECHILD);
}
