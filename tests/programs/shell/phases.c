/* Works in `first`, then three times as long in `second`. Usage: phases ROUNDS [fork|thread]
 * With a second argument, `second` runs in a child or a thread. */
#include <pthread.h>

#include "../../guests/check.h"

static long rounds;
static volatile long counter;

__attribute__((noinline)) static void first(void)
{
    for (long round = 0; round < rounds; round++)
        counter++;
    dprintf(1, "first\n");
    counter = 0;
}

__attribute__((noinline)) static void *second(void *unused)
{
    for (long round = 0; round < 3 * rounds; round++)
        counter++;
    dprintf(1, "second\n");
    return unused;
}

static void *named_second(void *unused)
{
    pthread_setname_np(pthread_self(), "helper\033[m");
    return second(unused);
}

int main(int argc, char **argv)
{
    rounds = atol(argv[1]);
    first();
    if (argc > 2 && strcmp(argv[2], "thread") == 0) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, named_second, NULL) == 0);
        CHECK(pthread_join(thread, NULL) == 0);
    } else if (argc == 2 || checked_fork() == 0) {
        second(NULL);
    } else {
        CHECK(wait(NULL) > 0);
    }
    return 0;
}
