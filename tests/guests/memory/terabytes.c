/* Terabytes can be reserved at AddressSanitizer's addresses and at none, and used sparsely. */
#include "memory.h"

int main(void)
{
    char *shadow = (char *)0x7fff7000;
    size_t length = 0x10007fff8000 - 0x7fff7000;
    REQUIRE(mmap(shadow, length, READ_WRITE, ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) ==
            shadow);
    store(shadow + length - 1, 5);
    SEE(shadow + length - 1, 5);
    CHECK(madvise(shadow, length, MADV_DONTNEED) == 0);
    SEE(shadow + length - 1, 0);

    char *reserve = map(NULL, 24576 * GB, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(mprotect(reserve + 9000 * GB, PAGE, READ_WRITE) == 0);
    store(reserve + 9000 * GB, 6);
    SEE(reserve + 9000 * GB, 6);
}
