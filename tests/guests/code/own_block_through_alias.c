/* A store through a second mapping changes the very next instruction. */
#include "code.h"

TEMPLATE(patcher, "mov %edi, 1f + 1 + 4096(%rip)\n"
                  "1: mov $0, %eax\n"
                  "ret");

int main(void)
{
    int fd = memfd_create("code", 0);
    CHECK(ftruncate(fd, PAGE) == 0);
    char *code = map_pages(2, PROT_NONE);
    REQUIRE(mmap(code, PAGE, READ_EXECUTE, MAP_SHARED | MAP_FIXED, fd, 0) == code);
    CHECK(mmap(code + PAGE, PAGE, READ_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
    COPY_TEMPLATE(code + PAGE, patcher);
    for (int round = 1; round <= 200; round++)
        CHECK_EQUAL(call(code, round), round);
    RETURNS(code, 0);
}
