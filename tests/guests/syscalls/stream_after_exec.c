/* A copy of a stream is still that stream after exec, unless exec closes it. */
#include "calls.h"

int main(int count, char **arguments)
{
    if (count == 1) {
        CHECK_EQUAL(dup2(1, 20), 20);
        CHECK_EQUAL(dup3(1, 21, O_CLOEXEC), 21);
        execl("/proc/self/exe", arguments[0], "again", NULL);
        CHECK(false);
    }
    dprintf(20, "printed\n");
    CHECK_EQUAL(fcntl(file_holding("file", ""), F_DUPFD, 21), 21);
    dprintf(21, "not printed\n");
}
