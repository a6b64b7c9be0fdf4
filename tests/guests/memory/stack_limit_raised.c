/* The stack grows to a limit that is raised while the program runs. */
#include <sys/resource.h>

#include "memory.h"

int main(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_STACK, &limit) == 0);
    limit.rlim_cur = 64 * MB;
    REQUIRE(setrlimit(RLIMIT_STACK, &limit) == 0);
    SAY("%d frames\n", use_stack(40 * MB));
}
