/* A child that gives up root still forks and execs. */
#include "check.h"

enum {
    NOBODY = 65534
};

int main(void)
{
    REQUIRE(chdir("/") == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
    CHECK_EQUAL(wait_for(checked_fork() ?: execl("/usr/bin/id", "id", "-u", NULL)), 0);
}
