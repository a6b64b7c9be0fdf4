/* A child with threads stops and continues, and its interrupted read never notices. */
#include "signalling.h"
#include "threading.h"

static void stop_and_continue(pid_t child, int number)
{
    int status;
    CHECK(kill(child, number) == 0);
    CHECK_EQUAL(waitpid(child, &status, WUNTRACED), child);
    CHECK(WIFSTOPPED(status) && WSTOPSIG(status) == number);
    CHECK(kill(child, SIGCONT) == 0);
    CHECK_EQUAL(waitpid(child, &status, WCONTINUED), child);
    CHECK(WIFCONTINUED(status));
}

int main(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    pid_t child = checked_fork();
    if (child == 0) {
        char byte;
        start_thread(spin_forever, NULL);
        _exit(read(ends[0], &byte, 1));
    }
    CHECK(setpgid(child, child) == 0);
    stop_and_continue(child, SIGSTOP);
    sleep_ms(5);
    stop_and_continue(child, SIGTSTP);
    stop_and_continue(child, SIGTTIN);
    CHECK_EQUAL(write(ends[1], "x", 1), 1);
    CHECK_EQUAL(wait_for(child), 1);
}
