/* A program that has used up its descriptors still forks, and execs. */
#include <sys/resource.h>

#include "check.h"

int main(void)
{
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
    limit.rlim_cur = 16;
    CHECK(setrlimit(RLIMIT_NOFILE, &limit) == 0);
    while (open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0)
        continue;
    CHECK_EQUAL(wait_for(checked_fork() ?: execl("/bin/echo", "echo", "ran", NULL)), 0);
}
