/* A static program forks, execs and starts threads. */
// flags: -static
#include "threading.h"

static void *greet(void *word)
{
    SAY("%s\n", (char *)word);
    return NULL;
}

int main(int argc, char **argv)
{
    join_thread(start_thread(greet, argc > 1 ? argv[1] : "parent"));
    if (argc == 1)
        CHECK_EQUAL(wait_for(checked_fork() ?: execl(argv[0], argv[0], "child", NULL)), 0);
}
