/* Copies of a standard stream are that stream, and its number is not once it is reused. */
#include "calls.h"

int main(void)
{
    int output = dup(1);
    dprintf(output, "dup\n");
    dprintf(fcntl(2, F_DUPFD_CLOEXEC, 40), "fcntl\n");
    CHECK_EQUAL(dup2(2, 1), 1);
    SAY("now the standard error\n");
    CHECK_EQUAL(dup3(output, 2, 0), 2);
    dprintf(2, "now the standard output\n");
    CHECK(close(1) == 0);
    CHECK_EQUAL(file_holding("file", "not printed\n"), 1);
    CHECK(close_range(output, output, 0) == 0);
    CHECK_EQUAL(file_holding("file", "not printed\n"), output);
}
