// Leaves several frames at once, by longjmp and by an exception.
#include <csetjmp>

#include "work.h"

static std::jmp_buf escape;

KEEP void cleans_up()
{
    sink++;
}

struct Guard {
    __attribute__((always_inline)) ~Guard()
    {
        cleans_up();
    }
};

KEEP void jumps()
{
    std::longjmp(escape, 1);
}

KEEP void throws()
{
    throw 1;
}

KEEP void guards()
{
    Guard guard;
    throws();
}

KEEP void lands()
{
    if (!setjmp(escape))
        jumps();
    try {
        guards();
    } catch (int) {
        cleans_up();
    }
}

int main()
{
    lands();
    return sink != 2;
}
