/* The upper halves of vector registers survive a handler that clears them. */
#include <immintrin.h>

#include "signalling.h"

static void clear(int number, siginfo_t *info, void *context)
{
    __asm__ volatile("vzeroall");
}

__attribute__((target("avx"))) static void check_avx(void)
{
    __m256d value = {1, 2, 3, 4};
    __asm__ volatile("int3" : "+x"(value));
    CHECK(value[0] == 1 && value[3] == 4);
}

__attribute__((target("avx512f"))) static void check_avx512(void)
{
    __m512d value = {1, 2, 3, 4, 5, 6, 7, 8};
    __mmask16 mask = 0x1234;
    __asm__ volatile("int3" : "+v"(value), "+k"(mask));
    CHECK(value[7] == 8 && mask == 0x1234);
}

int main(void)
{
    REQUIRE(__builtin_cpu_supports("avx"));
    handle_signal(SIGTRAP, clear, 0);
    check_avx();
    if (__builtin_cpu_supports("avx512f"))
        check_avx512();
}
