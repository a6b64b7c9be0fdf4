/* Three callers give one function 70%, 20% and 10% of the work, in a short cycle. */
#include "work.h"

KEEP static void work(long rounds)
{
    SPIN(rounds);
}

KEEP static void seventy(void)
{
    work(700);
}

KEEP static void twenty(void)
{
    work(200);
}

KEEP static void ten(void)
{
    work(100);
}

int main(void)
{
    for (int cycle = 0; cycle < 10000; cycle++) {
        seventy();
        twenty();
        ten();
    }
    return 0;
}
