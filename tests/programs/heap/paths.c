/* Allocates by many paths whose frames lie in the same places, and prints each path. What one
 * leaves on the stack thus looks like a part of the next. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>

#define LONGEST 5

static char path[LONGEST + 1];
static void *volatile kept;

static void a(int depth), b(int depth), c(int depth);

static inline __attribute__((always_inline)) void go_on(char name, int depth)
{
    static void (*const steps[])(int) = {a, b, c};
    path[depth++] = name;
    for (int turn = 0; turn < 3; turn++) {
        if (depth < LONGEST && rand() % 4) {
            steps[rand() % 3](depth);
        } else {
            kept = malloc(1);
            printf("%.*s\n", depth, path);
        }
    }
}

static void a(int depth)
{
    go_on('a', depth);
}

static void b(int depth)
{
    go_on('b', depth);
}

/* Its frame is found through rbp. */
static __attribute__((noinline)) void c(int depth)
{
    kept = alloca(1 + rand() % 8 * 16);
    go_on('c', depth);
}

int main(void)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int round = 0; round < 100; round++)
        c(0);
    return 0;
}
