/* A fixed program's heap lies above its image, and malloc goes on when the heap can grow no more.
 */
// flags: -no-pie
#include "memory.h"

extern char end;

int main(void)
{
    CHECK((char *)sbrk(0) >= &end && (uintptr_t)sbrk(0) < 2 * GB);
    for (int i = 0; i < 40 && sbrk(64 * MB) != (void *)-1; i++)
        store((char *)sbrk(0) - 1, 1);
    char *block = NULL;
    for (int i = 0; i < 1000; i++)
        CHECK(block = malloc(100000));
    store(block, 2);
    SEE(block, 2);
}
