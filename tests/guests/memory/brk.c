/* The heap grows, shrinks and comes back as zeros, and stops short of another mapping. */
#include "memory.h"

static char *move_break(char *address)
{
    return (char *)syscall(SYS_brk, address);
}

int main(void)
{
    char *first = move_break(NULL);
    char *start = first + -(uintptr_t)first % PAGE;
    CHECK(move_break(start + 3 * PAGE + 5) == start + 3 * PAGE + 5);
    memset(start, 1, 4 * PAGE);
    CHECK(move_break(start + PAGE) == start + PAGE);
    CHECK(!is_mapped(start + PAGE));
    CHECK(move_break(start + 2 * PAGE) == start + 2 * PAGE);
    char kept = start[PAGE - 1], cleared = start[PAGE];

    map(start + 8 * PAGE, PAGE, PROT_READ, ANONYMOUS | MAP_FIXED, -1, 0);
    CHECK(move_break(start + 8 * PAGE) == start + 2 * PAGE);
    CHECK(move_break(start + 7 * PAGE) == start + 7 * PAGE);
    CHECK(move_break((char *)PAGE) == start + 7 * PAGE);
    CHECK(move_break((char *)-1) == start + 7 * PAGE);
    CHECK(move_break(first) == first);
    SEE(&kept, 1);
    SEE(&cleared, 0);
}
