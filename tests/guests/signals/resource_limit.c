/* A write past the file size limit raises SIGXFSZ, and the limit harms no fork. */
#include <sys/resource.h>

#include "signalling.h"

int main(void)
{
    handle_signal(SIGXFSZ, count_signal, 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    CHECK_FAILS(write(open("file", O_WRONLY | O_CREAT, 0600), "x", 1), EFBIG);
    CHECK_EQUAL(wait_for(checked_fork() ?: execl("/bin/true", "true", NULL)), 0);
    CHECK_EQUAL(signals_seen, 1);
}
