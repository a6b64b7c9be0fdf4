/* clone and clone3 refuse what the kernel refuses, and leave no thread behind. */
#include <linux/sched.h>

#include "threading.h"

int main(void)
{
    CHECK_FAILS(syscall(SYS_clone, CLONE_THREAD, 0, 0, 0, 0), EINVAL);
    CHECK_FAILS(syscall(SYS_clone, CLONE_THREAD | CLONE_VM, 0, 0, 0, 0), EINVAL);
    CHECK_FAILS(syscall(SYS_clone, CLONE_SIGHAND, 0, 0, 0, 0), EINVAL);
    struct clone_args arguments = {.stack_size = PAGE};
    CHECK_EQUAL(syscall(SYS_clone3, &arguments, sizeof arguments), -1);
    REQUIRE(errno != ENOSYS);
    CHECK_EQUAL(errno, EINVAL);
    CHECK_FAILS(syscall(SYS_clone3, &arguments, 8), EINVAL);
    CHECK_FAILS(syscall(SYS_clone3, NULL, sizeof arguments), EFAULT);
}
