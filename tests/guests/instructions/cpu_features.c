/* The program is offered the features that the CPU has. */
#include "check.h"

#define REPORT(feature) printf("%s %d\n", feature, !!__builtin_cpu_supports(feature))

int main(void)
{
    printf("%d %d\n", !!__builtin_cpu_is("intel"), !!__builtin_cpu_is("amd"));
    REPORT("sse4.2");
    REPORT("avx2");
    REPORT("bmi2");
    REPORT("fma");
    REPORT("aes");
    REPORT("avx512f");
    REPORT("avx512vl");
}
