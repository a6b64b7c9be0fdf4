/* Requests that a descriptor lacks, and probes for seccomp, fail as natively and without a word. */
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "calls.h"

static void check(void)
{
    char buffer[64] = "";
    int fd = pipe_holding("");
    CHECK_FAILS(ioctl(fd, _IOR('u', 99, buffer), buffer), ENOTTY);
    CHECK_FAILS(ioctl(fd, _IO('u', 99), 5), ENOTTY);
    CHECK_FAILS(ioctl(fd, TIOCGWINSZ, buffer), ENOTTY);
    CHECK_FAILS(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL), EFAULT);
    CHECK_FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL), EINVAL);
    CHECK_FAILS(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL), EFAULT);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
