/* A thread unmaps its stack and then exits, as musl's detached threads do. */
#include <sched.h>

#include "threading.h"

static volatile int alive = 1;

static int unmap_and_exit(void *stack)
{
    __asm__ volatile("syscall; mov %3, %%eax; xor %%edi, %%edi; syscall"
                     :
                     : "a"(SYS_munmap), "D"(stack), "S"(4 * PAGE), "i"(SYS_exit));
    return 0;
}

int main(void)
{
    int flags =
        CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_CHILD_CLEARTID;
    char *stack = map_pages(4, PROT_READ | PROT_WRITE);
    CHECK(clone(unmap_and_exit, stack + 4 * PAGE, flags, stack, NULL, NULL, &alive) > 0);
    while (alive)
        futex(&alive, FUTEX_WAIT, 1);
}
