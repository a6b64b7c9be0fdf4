/* mmap refuses bad arguments with the kernel's errors, and changes nothing. */
#include "memory.h"

int main(void)
{
    char *page = map_pages(1, READ_WRITE);
    store(page, 1);
    int fd = file_of_pages("a"), read_only = open("data", O_RDONLY), folder = open(".", O_RDONLY);
    CHECK_FAILS(mmap(NULL, 0, PROT_READ, ANONYMOUS, -1, 0), EINVAL);
    CHECK_FAILS(mmap(NULL, -1UL, PROT_READ, ANONYMOUS, -1, 0), ENOMEM);
    CHECK_FAILS(mmap(NULL, 1UL << 60, PROT_NONE, ANONYMOUS, -1, 0), ENOMEM);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_ANONYMOUS, -1, 0), EINVAL);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, 999, 0), EBADF);
    CHECK_FAILS(syscall(SYS_mmap, NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 1), EINVAL);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, folder, 0), ENODEV);
    CHECK_FAILS(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_GROWSDOWN, fd, 0), EINVAL);
    CHECK_FAILS(mmap(page + 1, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0), EINVAL);
    CHECK_FAILS(mmap(page, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, read_only, 0), EACCES);
    CHECK_FAILS(mmap(page, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0), EEXIST);
    CHECK_FAILS(munmap(page + 1, PAGE), EINVAL);
    CHECK_FAILS(munmap(page, 0), EINVAL);
    CHECK_FAILS(munmap(page, -2UL * PAGE), EINVAL);
    SEE(page, 1);
}
