/* readv fills many parts in order, skips empty ones, and leaves its vector alone. */
#include "calls.h"

static void check(void)
{
    enum {
        PARTS = 1024
    };
    static char text[PARTS / 2 + 1];
    static char buffer[2 * PARTS];
    static struct iovec parts[PARTS];
    memset(buffer, '.', sizeof buffer);
    for (int i = 0; i < PARTS; i++) {
        text[i / 2] = (char)('a' + i / 2 % 26);
        parts[i] = (struct iovec){buffer + 2 * i, i % 2};
    }
    CHECK_EQUAL(readv(pipe_holding(text), parts, PARTS), PARTS / 2);
    for (int i = 0; i < 2 * PARTS; i++)
        CHECK_EQUAL(buffer[i], i % 4 == 2 ? text[i / 4] : '.');
    CHECK(parts[1].iov_base == buffer + 2);
    CHECK_FAILS(syscall(SYS_readv, 0, parts, PARTS + 1), EINVAL);
}

int main(void)
{
    return alone_and_with_a_thread(check);
}
