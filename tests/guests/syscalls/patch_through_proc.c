/* A write to /proc/self/mem changes read-only code that has already run. */
#include "calls.h"

int main(void)
{
    char *code = map_pages(1, PROT_READ | PROT_WRITE);
    memcpy(code, "\xb8\1\0\0\0\xc3", 6); /* mov $1,%eax; ret */
    CHECK(mprotect(code, PAGE, PROT_READ | PROT_EXEC) == 0);
    int (*function)(void) = (int (*)(void))code;
    CHECK_EQUAL(function(), 1);

    int fd = open("/proc/self/mem", O_RDWR);
    REQUIRE(pwrite(fd, "\2", 1, (off_t)code + 1) == 1);
    CHECK_EQUAL(function(), 2);
    CHECK_EQUAL(lseek(fd, (off_t)code + 1, SEEK_SET), code + 1);
    CHECK_EQUAL(write(dup(fd), "\3", 1), 1);
    CHECK_EQUAL(function(), 3);
}
