/* rdrand and rdseed fill registers of each size, and set the flags. */
// output: varies
#include "check.h"

#define DRAW(instruction, size, kept)                                             \
    do {                                                                          \
        register uint64_t value __asm__("r9");                                    \
        bool is_valid, is_zero;                                                   \
        do {                                                                      \
            value = -1;                                                           \
            __asm__ volatile("cmp %%eax, %%eax;" instruction " %" size "0"        \
                             : "+r"(value), "=@ccc"(is_valid), "=@ccz"(is_zero)); \
        } while (!is_valid);                                                      \
        uint64_t drawn = value;                                                   \
        CHECK(!is_zero && (kept));                                                \
        printf("%lx\n", drawn);                                                   \
    } while (0)

int main(void)
{
    REQUIRE(__builtin_cpu_supports("rdrnd") && __builtin_cpu_supports("rdseed"));
    DRAW("rdrand", "q", drawn != -1UL);
    DRAW("rdrand", "k", drawn >> 32 == 0);
    DRAW("rdrand", "w", ~drawn >> 16 == 0);
    DRAW("rdseed", "q", drawn != -1UL);
    DRAW("rdseed", "k", drawn >> 32 == 0);
    DRAW("rdseed", "w", ~drawn >> 16 == 0);
}
