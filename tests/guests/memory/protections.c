/* Each protection allows what it should, and pages keep their content through changes. */
#include "memory.h"

int main(void)
{
    char *page = map_pages(1, READ_WRITE);
    store(page, 4);
    CHECK(mprotect(page, 1, PROT_NONE) == 0);
    CHECK_EQUAL(fault_of(page, PROT_READ), SIGSEGV);
    CHECK(syscall(SYS_pkey_mprotect, page, PAGE, PROT_READ, -1) == 0);
    CHECK_EQUAL(fault_of(page, PROT_READ), 0);
    CHECK_EQUAL(fault_of(page, PROT_WRITE), SIGSEGV);
    CHECK(mprotect(page, PAGE, PROT_WRITE) == 0);
    CHECK_EQUAL(fault_of(page, PROT_WRITE), 0);
    SEE(page, 4);

    CHECK_FAILS(mprotect(page + 1, PAGE, PROT_READ), EINVAL);
    CHECK_FAILS(mprotect(page, PAGE, 0x100), EINVAL);
    CHECK_FAILS(mprotect(page, PAGE, PROT_READ | PROT_GROWSDOWN), EINVAL);
    CHECK_FAILS(syscall(SYS_pkey_mprotect, page, PAGE, PROT_READ, 9), EINVAL);
    CHECK(mprotect(NULL, 0, PROT_READ) == 0);
}
