/* Tens of thousands of mappings come and go, and their gaps are used again. */
#include "memory.h"

enum {
    COUNT = 20000
};
static char *pages[COUNT];

int main(void)
{
    for (int i = 0; i < COUNT; i++)
        pages[i] = map_pages(1, i % 2 ? PROT_READ : READ_WRITE);
    for (int i = 1; i < COUNT; i += 2)
        CHECK(munmap(pages[i], PAGE) == 0);
    store(pages[COUNT / 2], 9);
    for (int i = 1; i < COUNT; i += 2)
        pages[i] = map_pages(1 + i % 3, PROT_NONE);
    SEE(pages[COUNT / 2], 9);
    SEE(pages[0], 0);
}
