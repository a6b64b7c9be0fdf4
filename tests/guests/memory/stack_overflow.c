/* The stack ends at its limit. */
// signal: SIGSEGV
#include <sys/resource.h>

#include "memory.h"

int main(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    REQUIRE(limit.rlim_cur <= 64 * MB);
    SAY("%d frames\n", use_stack(limit.rlim_cur / 4 * 3));
    SAY("%d frames\n", use_stack(limit.rlim_cur + MB / 4));
}
