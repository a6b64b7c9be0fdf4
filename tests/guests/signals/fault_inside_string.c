/* A string instruction that faults part of the way has done that part, and then goes on. */
#include "signalling.h"

static char *pages;

static void allow(int number, siginfo_t *info, void *context)
{
    CHECK_EQUAL(SAVED(context, RDI) + SAVED(context, RCX), pages + 2 * PAGE);
    CHECK_EQUAL(pages[0], 9);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE) == 0);
    signals_seen++;
}

int main(void)
{
    char *next = pages = map_pages(2, PROT_READ | PROT_WRITE);
    CHECK(mprotect(pages + PAGE, PAGE, PROT_NONE) == 0);
    handle_signal(SIGSEGV, allow, 0);
    size_t count = 2 * PAGE;
    __asm__ volatile("rep stosb" : "+D"(next), "+c"(count) : "a"(9) : "memory");
    CHECK_EQUAL(signals_seen, 1);
    CHECK_EQUAL(pages[2 * PAGE - 1], 9);
}
