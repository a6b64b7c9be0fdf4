/* mremap refuses bad arguments with the kernel's errors. */
#include "memory.h"

int main(void)
{
    char *pages = map_pages(4, READ_WRITE), *nowhere = free_pages(2);
    store(pages, 1);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_READ) == 0);
    CHECK_FAILS(mremap(pages + 1, PAGE, PAGE, 0), EINVAL);
    CHECK_FAILS(mremap(pages, PAGE, 0, 0), EINVAL);
    CHECK_FAILS(syscall(SYS_mremap, pages, PAGE, PAGE, 0x80, 0), EINVAL);
    CHECK_FAILS(mremap(pages, PAGE, PAGE, MREMAP_FIXED, nowhere), EINVAL);
    CHECK_FAILS(mremap(pages, PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, pages), EINVAL);
    CHECK_FAILS(mremap(nowhere, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
    CHECK_FAILS(mremap(pages, 2 * PAGE, 8 * PAGE, MREMAP_MAYMOVE), EFAULT);
    CHECK_FAILS(mremap(pages, 0, PAGE, MREMAP_MAYMOVE), EINVAL);
    SEE(pages, 1);
}
