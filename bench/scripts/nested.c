/* Spends its time 20 frames deep, counting main, by many different paths. */
#include <stdio.h>
#include <stdlib.h>

#define DEPTH 20
#define FRAME __attribute__((noinline)) static unsigned

static volatile unsigned sink;

FRAME leaf(unsigned value)
{
    for (int i = 0; i < 1000; i++)
        sink = value = value * 31 + i;
    return value;
}

FRAME odd(int depth, unsigned path);

FRAME even(int depth, unsigned path)
{
    sink = depth + 1 == DEPTH ? leaf(path) : (path & 1 ? odd : even)(depth + 1, path / 2);
    return sink + 2;
}

FRAME odd(int depth, unsigned path)
{
    sink = depth + 1 == DEPTH ? leaf(path) : (path & 1 ? odd : even)(depth + 1, path / 2);
    return sink + 1;
}

int main(int count, char **arguments)
{
    unsigned total = 0;
    for (long round = count > 1 ? strtol(arguments[1], NULL, 10) : 0; round > 0; round--)
        total += even(2, round % 1024);
    printf("%u\n", total);
}
