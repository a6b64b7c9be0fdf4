/* rdtsc and rdtscp advance, and clear the upper halves of their registers. */
// output: varies
#include "check.h"

int main(void)
{
    uint64_t low = -1, high = -1, processor = -1;
    __asm__ volatile("rdtsc" : "+a"(low), "+d"(high));
    CHECK_EQUAL((low | high) >> 32, 0);
    uint64_t first = high << 32 | low;
    sleep_ms(1);
    low = high = -1;
    __asm__ volatile("rdtscp" : "+a"(low), "+d"(high), "+c"(processor));
    CHECK_EQUAL((low | high | processor) >> 32, 0);
    CHECK((high << 32 | low) > first);
    printf("%lx %lx %lx\n", first, low, processor);
}
