/* Each form of xsave stores what xrstor brings back, within the size that cpuid gives. */
// output: varies
#include <cpuid.h>

#include "check.h"

enum {
    AVX_STATE = 7,
    UNTOUCHED = 0xa5,
    HEADER = 512,
    HEADER_BYTES = 64
};
static _Alignas(64) unsigned char area[16384];
static const uint64_t pattern[4] = {1, 2, 3, 4};

#define ROUND_TRIP(save)                                                                           \
    do {                                                                                           \
        uint64_t restored[4];                                                                      \
        memset(area, UNTOUCHED, sizeof area);                                                      \
        memset(area + HEADER, 0, HEADER_BYTES);                                                    \
        __asm__ volatile("vmovdqu %2, %%ymm7;" save " %1; vzeroall; xrstor %1; vmovdqu %%ymm7, %0" \
                         : "=m"(restored), "+m"(area)                                              \
                         : "m"(pattern), "a"(components), "d"(0)                                   \
                         : "xmm7");                                                                \
        CHECK(memcmp(restored, pattern, sizeof pattern) == 0);                                     \
        CHECK_EQUAL(area[size], UNTOUCHED);                                                        \
        CHECK_EQUAL(write(1, area, size), size);                                                   \
    } while (0)

int main(void)
{
    REQUIRE(__builtin_cpu_supports("avx"));
    unsigned components, size, unused;
    __asm__ volatile("xgetbv" : "=a"(components), "=d"(unused) : "c"(0));
    CHECK_EQUAL(components & AVX_STATE, AVX_STATE);
    components &= 0xff;
    __cpuid_count(0xd, 0, unused, size, unused, unused);
    ROUND_TRIP("xsave");
    ROUND_TRIP("xsave64");
    if (__builtin_cpu_supports("xsaveopt"))
        ROUND_TRIP("xsaveopt");
    if (__builtin_cpu_supports("xsavec"))
        ROUND_TRIP("xsavec");
}
