/* A vfork child writes its parent's memory, but has its own descriptors and handlers. */
#include "signalling.h"

static volatile int written;

int main(void)
{
    handle_signal(SIGUSR1, count_signal, 0);
    pid_t child = vfork();
    if (child == 0) {
        sleep_ms(3);
        written = getpid();
        signal(SIGUSR1, SIG_DFL);
        mask_signal(SIG_BLOCK, SIGUSR1);
        dup2(open("/dev/null", O_WRONLY), 1);
        SAY("unseen\n");
        _exit(2);
    }
    CHECK_EQUAL(written, child);
    CHECK_EQUAL(wait_for(child), 2);
    raise(SIGUSR1);
    SAY("%d\n", signals_seen);
}
