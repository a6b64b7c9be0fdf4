/* A signal that arrives during exec waits for the new program, or meets its default action. */
#include "signalling.h"

int main(int argc, char **argv)
{
    if (argc > 1)
        return 0;
    handle_signal(SIGWINCH, count_signal, 0);
    pid_t child = checked_fork();
    if (child == 0)
        _exit(execl(argv[0], argv[0], "again", NULL));
    int status;
    while (waitpid(child, &status, WNOHANG) == 0) {
        CHECK(kill(child, SIGWINCH) == 0);
        usleep(50);
    }
    CHECK_EQUAL(status, 0);
}
