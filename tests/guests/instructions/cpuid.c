/* cpuid clears the upper halves of its registers, and even the leaves that vary are the same in the
 * replay. */
// output: varies
#include <cpuid.h>

#include "check.h"

int main(void)
{
    unsigned leaves[] = {0, 1, 4, 7, 0xb, 0xd, 0x1f, 0x40000000, 0x80000001, 0x8000001e, 0x12345};
    for (size_t index = 0; index < sizeof leaves / sizeof *leaves; index++) {
        for (unsigned subleaf = 0; subleaf < 3; subleaf++) {
            uint64_t a = 0xffffffff00000000 | leaves[index], b = -1, c = subleaf, d = -1;
            __asm__ volatile("cpuid" : "+a"(a), "+b"(b), "+c"(c), "+d"(d));
            CHECK_EQUAL((a | b | c | d) >> 32, 0);
            printf("%lx %lx %lx %lx\n", a, b, c, d);
        }
    }
}
