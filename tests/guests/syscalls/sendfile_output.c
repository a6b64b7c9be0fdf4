/* The replay prints what sendfile sent to the standard output. */
#include <sys/sendfile.h>

#include "calls.h"

static void check(void)
{
    int fd = file_holding("file", "one two three\n");
    off_t offset = 4;
    CHECK_EQUAL(sendfile(1, fd, &offset, 4), 4);
    CHECK_EQUAL(offset, 8);
    CHECK_EQUAL(sendfile(1, fd, NULL, 4), 4);
    CHECK_EQUAL(sendfile(1, fd, NULL, 100), 10);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
