/* A program's segments have their content and protection, and its bss is all zeros. */
#include "memory.h"

static char initialised[3] = {1, 2, 3};
static char small[100];
static char large[GB];
static const char constant[PAGE] = {4};

int main(void)
{
    SEE(initialised + 2, 3);
    for (size_t i = 0; i < sizeof small; i++)
        CHECK_EQUAL(((volatile char *)small)[i], 0);
    SEE(large + sizeof large - 1, 0);
    CHECK_EQUAL(fault_of((char *)constant, PROT_WRITE), SIGSEGV);
    CHECK_EQUAL(fault_of(large, PROT_WRITE), 0);
    store(initialised, 0);
    store(small, 0);
}
