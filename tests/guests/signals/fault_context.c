/* A fault's handler gets the address, the cause and the faulting instruction, and may retry. */
#include "signalling.h"

extern char faulting_store[];
static char *page;

static void allow(int number, siginfo_t *info, void *context)
{
    enum {
        PAGE_FAULT = 14,
        WRITE_ACCESS = 2
    };
    CHECK_EQUAL(info->si_code, SEGV_ACCERR);
    CHECK_EQUAL(info->si_addr, page + 5);
    CHECK_EQUAL(SAVED(context, RIP), faulting_store);
    CHECK_EQUAL(SAVED(context, RCX), page);
    CHECK_EQUAL(SAVED(context, TRAPNO), PAGE_FAULT);
    CHECK_EQUAL(SAVED(context, CR2), page + 5);
    CHECK(SAVED(context, ERR) & WRITE_ACCESS);
    CHECK(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
}

int main(void)
{
    page = map_pages(1, PROT_READ);
    handle_signal(SIGSEGV, allow, 0);
    __asm__ volatile("faulting_store: incb 5(%0)" : : "c"(page) : "memory");
    CHECK_EQUAL(page[5], 1);
}
