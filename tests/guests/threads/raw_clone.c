/* clone writes the new thread's id in both places, and clears it when the thread ends. */
#include <sched.h>

#include "threading.h"

static volatile int parent_copy, child_copy = -1, seen;

static int run(void *unused)
{
    seen = child_copy;
    return 0;
}

int main(void)
{
    int flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD |
                CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID;
    char *stack = map_pages(4, PROT_READ | PROT_WRITE) + 4 * PAGE;
    int tid = clone(run, stack, flags, NULL, &parent_copy, NULL, &child_copy);
    CHECK(tid > 0);
    CHECK_EQUAL(parent_copy, tid);
    for (int value; (value = child_copy) != 0;)
        futex(&child_copy, FUTEX_WAIT, value);
    CHECK_EQUAL(seen, tid);
}
