/* A handler of SIGTSTP stops the program by sending it again, as an editor does. */
#include "signalling.h"

static void suspend(int number, siginfo_t *info, void *context)
{
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    mask_signal(SIG_UNBLOCK, SIGTSTP);
}

int main(void)
{
    pid_t child = checked_fork();
    if (child == 0) {
        CHECK(setpgid(0, 0) == 0);
        handle_signal(SIGTSTP, suspend, 0);
        handle_signal(SIGCONT, count_signal, 0);
        raise(SIGTSTP);
        _exit(signals_seen);
    }
    int status;
    CHECK_EQUAL(waitpid(child, &status, WUNTRACED), child);
    CHECK(WIFSTOPPED(status));
    CHECK(kill(child, SIGCONT) == 0);
    CHECK_EQUAL(wait_for(child), 1);
}
