/* Exceptions unwind through many frames and a library, and run destructors on the way. */
#include <stdexcept>
#include <vector>

#include "check.h"

static int destroyed;

struct Counted {
    ~Counted()
    {
        destroyed++;
    }
};

__attribute__((noinline)) static int descend(int depth)
{
    Counted counted;
    return depth == 0 ? std::vector<int>().at(1) : descend(depth - 1) + 1;
}

int main()
{
    for (int depth = 0; depth < 20; depth++) {
        try {
            descend(depth);
        } catch (const std::out_of_range &) {
            printf("%d\n", destroyed);
        }
    }
    CHECK_EQUAL(destroyed, 210);
}
