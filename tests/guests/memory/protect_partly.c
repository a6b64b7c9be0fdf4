/* A failed mprotect keeps what it changed before the hole or the refusal. */
#include "memory.h"

int main(void)
{
    char *pages = map_pages(3, READ_WRITE);
    CHECK(munmap(pages + PAGE, PAGE) == 0);
    CHECK_FAILS(mprotect(pages, 3 * PAGE, PROT_READ), ENOMEM);
    CHECK_EQUAL(fault_of(pages, PROT_WRITE), SIGSEGV);
    CHECK_EQUAL(fault_of(pages + 2 * PAGE, PROT_WRITE), 0);

    close(file_of_pages("a"));
    map(pages + PAGE, PAGE, PROT_READ, MAP_SHARED | MAP_FIXED, open("data", O_RDONLY), 0);
    CHECK_FAILS(mprotect(pages, 3 * PAGE, READ_WRITE), EACCES);
    CHECK_EQUAL(fault_of(pages, PROT_WRITE), 0);
    CHECK_EQUAL(fault_of(pages + PAGE, PROT_WRITE), SIGSEGV);
}
