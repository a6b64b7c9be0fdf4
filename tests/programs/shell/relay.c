/* Forked processes that take turns to print, on both streams. Usage: relay PROCESSES ROUNDS */
#include "../../guests/check.h"

static void take_turns(int place, int rounds, int from, int to)
{
    char token;
    for (int round = 0; round < rounds; round++) {
        CHECK(read(from, &token, 1) == 1);
        dprintf(1 + round % 2, "round %d, place %d\n", round, place);
        CHECK(write(to, &token, 1) == 1);
    }
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int processes = atoi(argv[1]), rounds = atoi(argv[2]);
    int first[2], next[2];
    CHECK(pipe(first) == 0 && write(first[1], "", 1) == 1);

    int from = first[0];
    for (int place = 0; place < processes - 1; place++) {
        CHECK(pipe(next) == 0);
        if (checked_fork() > 0) {
            take_turns(place, rounds, from, next[1]);
            return wait(NULL) > 0 ? 0 : 1;
        }
        from = next[0];
    }
    take_turns(processes - 1, rounds, from, first[1]);
    return 0;
}
