/* Calls that never wait never fail with EINTR, however many signals come. */
#include "signalling.h"

int main(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    handle_signal(SIGALRM, count_signal, 0);
    alarm_in_us(200, 200);
    while (signals_seen < 150) {
        char byte;
        CHECK_EQUAL(write(ends[1], "x", 1), 1);
        CHECK_EQUAL(read(ends[0], &byte, 1), 1);
        CHECK(munmap(map_pages(1, PROT_READ), PAGE) == 0);
        CHECK(close(open("/dev/null", O_RDONLY)) == 0);
    }
}
