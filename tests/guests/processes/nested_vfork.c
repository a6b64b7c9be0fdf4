/* A vfork child forks and vforks in its turn. */
#include "check.h"

int main(void)
{
    pid_t child = vfork();
    if (child == 0) {
        pid_t grandchild = vfork();
        if (grandchild == 0)
            _exit(execl("/bin/echo", "echo", "vforked", NULL));
        CHECK_EQUAL(wait_for(grandchild), 0);
        grandchild = syscall(SYS_fork);
        if (grandchild == 0)
            _exit(SAY("forked\n"));
        _exit(wait_for(grandchild));
    }
    CHECK_EQUAL(wait_for(child), 7);
}
