/* Prints the x87's state between calls that take and give its numbers. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

static __attribute__((noipa)) long double third(long double number)
{
    return number / 3;
}

int main(void)
{
    static const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
    for (int round = 0; round < 3000; round++) {
        fesetround(modes[round % 3]);
        feclearexcept(FE_ALL_EXCEPT);
        volatile long double result = third(round % 10);
        void *volatile block = malloc(1);
        free(block);
        printf("%x %La\n", fetestexcept(FE_ALL_EXCEPT), result);
    }
    return 0;
}
