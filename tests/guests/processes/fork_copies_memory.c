/* A child starts with its parent's memory, and from then on each has its own. */
#include "check.h"

static int global = 1;

static void descend(int depth, int *heap)
{
    CHECK(global == depth && *heap == depth);
    SAY("depth %d\n", depth);
    if (depth == 5)
        return;
    pid_t parent = getpid(), child = checked_fork();
    if (child == 0) {
        CHECK_EQUAL(getppid(), parent);
        *heap = ++global;
        descend(depth + 1, heap);
        _exit(depth);
    }
    CHECK_EQUAL(wait_for(child), depth);
    CHECK(global == depth && *heap == depth);
}

int main(void)
{
    int *heap = malloc(sizeof *heap);
    *heap = 1;
    descend(1, heap);
}
