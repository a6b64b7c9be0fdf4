/* A call that no kernel has fails with ENOSYS. */
// warning: system call 1000 is not known
#include "calls.h"

int main(void)
{
    CHECK_FAILS(syscall(1000), ENOSYS);
}
