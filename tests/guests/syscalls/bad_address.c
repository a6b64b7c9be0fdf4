/* A buffer that cannot be written fails with EFAULT, and the data stays in the pipe. */
#include "calls.h"

static void check(void)
{
    int fd = pipe_holding("abc");
    char *unmapped = map_pages(1, PROT_NONE);
    munmap(unmapped, PAGE);
    CHECK_FAILS(read(fd, unmapped, 3), EFAULT);
    CHECK_FAILS(read(fd, map_pages(1, PROT_READ), 3), EFAULT);
    CHECK_FAILS(syscall(SYS_read, fd, -4096L, 3), EFAULT);
    CHECK_FAILS(syscall(SYS_readv, fd, 8, 1), EFAULT);
    CHECK_FAILS(syscall(SYS_fstat, fd, 8), EFAULT);
    CHECK_FAILS(syscall(SYS_open, 8, O_RDONLY), EFAULT);
    CHECK_FAILS(syscall(SYS_poll, 8, 1, 0), EFAULT);
    CHECK_BYTES(read_rest(fd), "abc\0");
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
