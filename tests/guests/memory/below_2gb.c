/* MAP_32BIT finds room below 2 GB, even after gigabytes of executable memory. */
#include "memory.h"

int main(void)
{
    for (int i = 0; i < 40; i++)
        map(NULL, 100 * MB, PROT_READ | PROT_EXEC, ANONYMOUS | MAP_NORESERVE, -1, 0);
    char *low = map(NULL, 512 * MB, READ_WRITE, ANONYMOUS | MAP_32BIT | MAP_NORESERVE, -1, 0);
    CHECK((uintptr_t)low + 512 * MB <= 2 * GB);
    store(low, 3);
    SEE(low, 3);
}
