/* The replay has every byte that the kernel wrote: it hashes what is written out. */
#include "every_call.h"
#include "calls.h"

static int sink;

static long watched_call(long number, const long arguments[6])
{
    long result = syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                          arguments[4], arguments[5]);
    SAY("%ld: %s\n", number, result == -1 ? strerror(errno) : "done");
    CHECK_EQUAL(write(sink, arena, sizeof arena), sizeof arena);
    return result;
}

int main(void)
{
    sink = open("/dev/null", O_WRONLY);
    return alone_and_with_a_thread(make_every_call);
}
