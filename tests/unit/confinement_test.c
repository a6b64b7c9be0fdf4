/* What a confined process can still do. Each attempt runs in a child, on things the test made. */
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "server/confinement.h"
#include "server/protocol.h"

#define SPARE_FD SERVER_FIRST_UNUSED
#define SHARED_FD (SPARE_FD + 1)

/* The errno of a system call in a confined child, or 0. */
static int confined_errno(long number, long first, long second, long third)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        int scratch = memfd_create("scratch", 0);
        bool is_ready = dup2(scratch, SERVER_LOG) >= 0 && dup2(scratch, SPARE_FD) >= 0 &&
                        dup2(scratch, SHARED_FD) >= 0;
        int status = UINT8_MAX;
        if (is_ready && !confinement_enter(SHARED_FD))
            status = syscall(number, first, second, third, 0, 0, 0) < 0 ? errno : 0;
        /* The sanitizers' own _exit makes calls. */
        syscall(SYS_exit_group, status);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

#define ASSERT_REFUSED(call, first, second, third)                                             \
    assert_int_equal(confined_errno(SYS_##call, (long)(first), (long)(second), (long)(third)), \
                     EPERM)

static void files_are_out_of_reach(void **state)
{
    (void)state;
    char path[] = "/tmp/usample-confinement-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    struct stat status;
    ASSERT_REFUSED(open, path, O_RDONLY, 0);
    ASSERT_REFUSED(openat, AT_FDCWD, path, O_RDONLY);
    ASSERT_REFUSED(newfstatat, AT_FDCWD, path, &status);
    ASSERT_REFUSED(execve, path, NULL, NULL);
    ASSERT_REFUSED(unlink, path, 0, 0);
    assert_int_equal(unlink(path), 0);
}

static void descriptors_serve_only_their_purpose(void **state)
{
    (void)state;
    char byte = 0;
    assert_int_equal(confined_errno(SYS_pread64, SERVER_LOG, (long)&byte, 1), 0);
    ASSERT_REFUSED(pread64, SPARE_FD, &byte, 1);
    ASSERT_REFUSED(write, SERVER_LOG, &byte, 1);
    assert_int_equal(confined_errno(SYS_pread64, SHARED_FD, (long)&byte, 1), 0);
    assert_int_equal(confined_errno(SYS_pwrite64, SHARED_FD, (long)&byte, 1), 0);
    ASSERT_REFUSED(pwrite64, SERVER_LOG, &byte, 1);
    ASSERT_REFUSED(ftruncate, SHARED_FD, 0, 0);
    ASSERT_REFUSED(ioctl, SPARE_FD, 0, 0);
    ASSERT_REFUSED(dup2, SPARE_FD, STDERR_FILENO, 0);
}

static void there_are_no_sockets_signals_or_other_kinds_of_process(void **state)
{
    (void)state;
    ASSERT_REFUSED(socket, AF_UNIX, SOCK_STREAM, 0);
    ASSERT_REFUSED(kill, getpid(), 0, 0);
    ASSERT_REFUSED(tgkill, getpid(), getpid(), 0);
    ASSERT_REFUSED(clone3, NULL, 0, 0);
    /* Either would take a replay out of its keeper's reach. */
    ASSERT_REFUSED(setsid, 0, 0, 0);
    ASSERT_REFUSED(setpgid, 0, 0, 0);
}

static void locks_reach_no_other_process(void **state)
{
    (void)state;
    uint32_t word = 0;
    assert_int_equal(confined_errno(SYS_futex, (long)&word, FUTEX_WAKE_PRIVATE, 1), 0);
    ASSERT_REFUSED(futex, &word, FUTEX_WAKE, 1);
    ASSERT_REFUSED(futex, &word, FUTEX_TRYLOCK_PI_PRIVATE, 0);
    /* These flags are invalid together, so that nothing starts whatever the filter does. */
    ASSERT_REFUSED(clone, CLONE_THREAD, 0, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_are_out_of_reach),
        cmocka_unit_test(descriptors_serve_only_their_purpose),
        cmocka_unit_test(there_are_no_sockets_signals_or_other_kinds_of_process),
        cmocka_unit_test(locks_reach_no_other_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
