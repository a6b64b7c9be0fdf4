/* The stack ends at a limit that is lowered while the program runs. */
// signal: SIGSEGV
#include <sys/resource.h>

#include "memory.h"

int main(void)
{
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){MB, MB}) == 0);
    SAY("%d frames\n", use_stack(MB / 2));
    SAY("%d frames\n", use_stack(2 * MB));
}
