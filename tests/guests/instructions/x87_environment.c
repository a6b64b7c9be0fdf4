/* Saved x87 state holds no address of the engine's, and comes back whole. */
// output: varies
#include "check.h"

extern char last_x87_instruction[];
static _Alignas(16) uint64_t image[64];
static uint32_t environment[7], whole[27];

/* Some CPUs store 0 unless an exception is pending. */
static void check_pointer(uint32_t pointer)
{
    CHECK(pointer == 0 || pointer == (uint32_t)(uintptr_t)last_x87_instruction);
}

int main(void)
{
    long double value;
    __asm__ volatile("last_x87_instruction: fld1\n"
                     "fxsave64 %1; fnstenv %2; fnsave %3; frstor %3; fninit; fxrstor64 %1"
                     : "=t"(value), "+m"(image), "+m"(environment), "+m"(whole));
    CHECK(value == 1);
    check_pointer(image[1]);
    check_pointer(environment[3]);
    check_pointer(whole[3]);
    fwrite(image, sizeof image, 1, stdout);
    fwrite(environment, sizeof environment, 1, stdout);
    fwrite(whole, sizeof whole, 1, stdout);
}
