/* process_vm_writev on the process itself changes its memory in the replay too. */
#include "calls.h"

int main(void)
{
    char target[] = "......";
    struct iovec remote[] = {{target, 1}, {target + 2, 4}};
    REQUIRE(process_vm_writev(getpid(), &(struct iovec){"abc", 3}, 1, remote, 2, 0) == 3);
    CHECK_BYTES(target, "a.bc..");
}
