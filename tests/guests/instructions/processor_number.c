/* rdpid, rdtscp, lsl and getcpu all name the processor that the program is on. */
// output: varies
#include <sched.h>
#include <x86intrin.h>

#include "check.h"

enum {
    PROCESSOR_BITS = 0xfff,
    PER_PROCESSOR_SEGMENT = 0x7b
};

static void check_on(int processor)
{
    CHECK_EQUAL(sched_getcpu(), processor);
    uint64_t number;
    if (__builtin_cpu_supports("rdpid")) {
        __asm__ volatile("rdpid %0" : "=r"(number));
        CHECK_EQUAL(number & PROCESSOR_BITS, processor);
    }
    unsigned auxiliary;
    __rdtscp(&auxiliary);
    CHECK_EQUAL(auxiliary & PROCESSOR_BITS, processor);
    __asm__ volatile("lsl %1, %0" : "=r"(auxiliary) : "r"(PER_PROCESSOR_SEGMENT));
    printf("%d %x\n", processor, auxiliary);
}

int main(void)
{
    cpu_set_t allowed, one;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int processor = 0, tried = 0; processor < CPU_SETSIZE && tried < 2; processor++) {
        if (!CPU_ISSET(processor, &allowed))
            continue;
        CPU_ZERO(&one);
        CPU_SET(processor, &one);
        CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
        check_on(processor);
        tried++;
    }
}
