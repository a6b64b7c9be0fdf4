/* A write to a closed pipe raises SIGPIPE, which by default ends the program. */
// signal: SIGPIPE
#include "signalling.h"

int main(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    close(ends[0]);
    handle_signal(SIGPIPE, count_signal, SA_RESETHAND);
    CHECK_FAILS(write(ends[1], "x", 1), EPIPE);
    CHECK_EQUAL(signals_seen, 1);
    SAY("once\n");
    return write(ends[1], "x", 1);
}
