/* The replay prints what writev wrote, to the stream that it went to. */
#include "calls.h"

int main(void)
{
    struct iovec parts[] = {{"one ", 4}, {NULL, 0}, {"two\n", 4}};
    CHECK_EQUAL(writev(1, parts, 3), 8);
    CHECK_EQUAL(pwritev2(2, parts + 1, 2, -1, 0), 4);
    CHECK_EQUAL(writev(file_holding("file", ""), parts, 3), 8);
}
