/* xrstor loads only the components asked for, and clears those that the image lacks. */
#include <cpuid.h>

#include "check.h"

enum {
    SSE = 2,
    AVX = 4,
    HEADER_WORD = 64
};
static _Alignas(64) uint64_t area[2048];
static const uint64_t saved[4] = {1, 2, 3, 4}, later[4] = {5, 6, 7, 8};

static void restore(unsigned components)
{
    uint64_t result[4];
    __asm__ volatile("vmovdqu %2, %%ymm0; xrstor %1; vmovdqu %%ymm0, %0"
                     : "=m"(result)
                     : "m"(area), "m"(later), "a"(components), "d"(0)
                     : "xmm0");
    printf("%lu %lu %lu %lu\n", result[0], result[1], result[2], result[3]);
}

int main(void)
{
    REQUIRE(__builtin_cpu_supports("avx"));
    unsigned offset, unused;
    __cpuid_count(0xd, 2, unused, offset, unused, unused);
    __asm__ volatile("vmovdqu %1, %%ymm0; xsave %0"
                     : "+m"(area)
                     : "m"(saved), "a"(SSE | AVX), "d"(0)
                     : "xmm0");
    CHECK_EQUAL(area[offset / 8], 3);
    restore(SSE);
    restore(AVX);
    restore(SSE | AVX);
    area[HEADER_WORD] = SSE;
    restore(SSE | AVX);
}
