/* The calls that manage signals refuse what the kernel refuses. */
#include "signalling.h"

int main(void)
{
    uint64_t action[4] = {0}, all = -1, mask;
    CHECK_FAILS(syscall(SYS_rt_sigaction, SIGKILL, action, NULL, 8), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigaction, 0, action, NULL, 8), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigaction, 65, NULL, action, 8), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, action, NULL, 4), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, 8, NULL, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_rt_sigaction, SIGUSR1, NULL, 8, 8), EFAULT);
    CHECK_EQUAL(syscall(SYS_rt_sigaction, SIGKILL, NULL, action, 8), 0);
    CHECK_FAILS(syscall(SYS_rt_sigprocmask, 7, &all, NULL, 8), EINVAL);
    CHECK_FAILS(syscall(SYS_rt_sigprocmask, SIG_BLOCK, 8, NULL, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_rt_sigsuspend, 8, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_rt_sigpending, 8, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_sigaltstack, 8, NULL), EFAULT);
    CHECK_EQUAL(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, NULL, 8), 0);
    CHECK_EQUAL(syscall(SYS_rt_sigprocmask, 7, NULL, &mask, 8), 0);
    CHECK_EQUAL(~mask, 1 << (SIGKILL - 1) | 1 << (SIGSTOP - 1));
}
