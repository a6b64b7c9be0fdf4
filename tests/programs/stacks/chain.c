/* A chain of calls with frames of several shapes, which ends in a call that does not return. */
#include <stdlib.h>
#include <string.h>

#include "work.h"

INLINE void inlined_inner(void)
{
    SPIN(2000);
}

INLINE void inlined_outer(void)
{
    inlined_inner();
    sink++;
}

KEEP static void leaf(void)
{
    inlined_outer();
}

/* Its array holds the return addresses that the earlier calls left. */
KEEP static void large_frame(void)
{
    char unwritten[512];
    __asm__ volatile("" : : "r"(unwritten) : "memory");
    leaf();
}

KEEP static void variable_frame(size_t size)
{
    char buffer[size];
    memset(buffer, 1, size);
    __asm__ volatile("" : : "r"(buffer) : "memory");
    large_frame();
}

KEEP static void realigned_frame(void)
{
    _Alignas(128) char buffer[128];
    __asm__ volatile("" : : "r"(buffer) : "memory");
    variable_frame(100);
}

KEEP _Noreturn static void finish(void)
{
    leaf();
    exit(0);
}

KEEP static void never_returns(void)
{
    finish();
}

int main(void)
{
    leaf();
    realigned_frame();
    realigned_frame();
    never_returns();
}
