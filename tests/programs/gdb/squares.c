/* Sums squares, as many as its argument says, with places to stop at. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

unsigned long total;
__thread int own_variable = 7;

static unsigned long square(unsigned long number)
{
    return number * number;
}

static void finished(void)
{
    printf("%lu\n", total);
}

int main(int count, char **words)
{
    unsigned long limit = count > 1 ? strtoul(words[1], NULL, 10) : 10;
    for (unsigned long index = 0; index < limit; index++) {
        unsigned long term = square(index);
        total += term;
    }
    own_variable = 42;
    close(-1);
    finished();
    return errno == 0;
}
