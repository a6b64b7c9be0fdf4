/* exec keeps the mask, pending and ignored signals and open files, and drops the rest. */
#include "signalling.h"

static void check_kept(void)
{
    CHECK(is_blocked(SIGUSR1) && is_pending(SIGUSR1));
    CHECK(is_blocked(SIGSEGV) && is_pending(SIGSEGV));
    CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
    CHECK(signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    CHECK(signal(SIGBUS, SIG_DFL) == SIG_IGN);
    CHECK(alarm(0) > 0);
    stack_t stack;
    CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
    CHECK_EQUAL(write(10, "kept\n", 5), 5);
    CHECK_FAILS(close(11), EBADF);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        check_kept();
        return 0;
    }
    handle_signal(SIGUSR1, count_signal, 0);
    mask_signal(SIG_BLOCK, SIGUSR1);
    mask_signal(SIG_BLOCK, SIGSEGV);
    raise(SIGUSR1);
    raise(SIGSEGV);
    signal(SIGUSR2, SIG_IGN);
    signal(SIGBUS, SIG_IGN);
    alarm(100);
    use_alternate_stack(0);
    dup2(1, 10);
    dup3(1, 11, O_CLOEXEC);
    return execl("/proc/self/exe", "again", "again", NULL);
}
