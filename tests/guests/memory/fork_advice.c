/* A child lacks MADV_DONTFORK pages and has zeros in MADV_WIPEONFORK ones. */
#include "memory.h"

int main(void)
{
    char *pages = map_pages(4, READ_WRITE);
    memset(pages, 1, 4 * PAGE);
    CHECK(madvise(pages, 2 * PAGE, MADV_DONTFORK) == 0);
    CHECK(madvise(pages + PAGE, PAGE, MADV_DOFORK) == 0);
    CHECK(madvise(pages + 2 * PAGE, 2 * PAGE, MADV_WIPEONFORK) == 0);
    CHECK(madvise(pages + 3 * PAGE, PAGE, MADV_KEEPONFORK) == 0);
    pid_t child = checked_fork();
    if (child == 0) {
        CHECK_EQUAL(fault_of(pages, PROT_READ), SIGSEGV);
        SEE(pages + PAGE, 1);
        SEE(pages + 2 * PAGE, 0);
        SEE(pages + 3 * PAGE, 1);
        return 0;
    }
    CHECK_EQUAL(wait_for(child), 0);
    SEE(pages, 1);
    SEE(pages + 2 * PAGE, 1);
}
