/* A daemon closes every descriptor, leaves its session, outlives its parent and execs. */
#include "check.h"

int main(void)
{
    int parent_alive[2];
    CHECK(pipe(parent_alive) == 0);
    if (checked_fork() != 0)
        return 0;
    CHECK(setsid() > 0);
    if (checked_fork() != 0)
        _exit(0);
    char byte;
    close(parent_alive[1]);
    CHECK_EQUAL(read(parent_alive[0], &byte, 1), 0);
    close(0);
    for (int descriptor = 3; descriptor < 1100; descriptor++)
        close(descriptor);
    closefrom(3);
    CHECK(chdir("/") == 0);
    CHECK_EQUAL(open("/dev/null", O_RDONLY), 0);
    CHECK_EQUAL(wait_for(checked_fork() ?: execl("/bin/echo", "echo", "alive", NULL)), 0);
}
