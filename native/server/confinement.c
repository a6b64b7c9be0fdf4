#include "server/confinement.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "bbcount/guest/touched.h"
#include "server/protocol.h"
#include "support/memory.h"

#define FORK_FLAGS (CLONE_PARENT | SIGCHLD)

struct permission {
    int call;
    unsigned condition_count;
    struct scmp_arg_cmp condition;
};

/* clang-format off */
#define ALLOW(call) {SCMP_SYS(call), 0, {0}}
#define ALLOW_IF(call, argument, is, value) {SCMP_SYS(call), 1, {argument, SCMP_CMP_##is, value, 0}}

static const struct permission permissions[] = {
    ALLOW(brk),
    ALLOW(mincore),
    ALLOW(mmap),
    ALLOW(mprotect),
    ALLOW(mremap),
    ALLOW(munmap),
    ALLOW(sysinfo),
    /* From there on, advice concerns the machine's own pages. */
    ALLOW_IF(madvise, 2, LT, MADV_HWPOISON),

    ALLOW(arch_prctl),
    ALLOW(rt_sigaction),
    ALLOW(rt_sigprocmask),
    ALLOW(rt_sigreturn),
    ALLOW(sigaltstack),
    ALLOW(clock_gettime),
    ALLOW_IF(getrusage, 0, EQ, RUSAGE_SELF),

    /* For the worker. Private ones reach no other process. */
    ALLOW_IF(futex, 1, EQ, FUTEX_WAKE_PRIVATE),
    ALLOW_IF(futex, 1, EQ, FUTEX_WAIT_PRIVATE),
    ALLOW_IF(futex, 1, EQ, FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME),

    ALLOW_IF(pread64, 0, EQ, SERVER_LOG),
    ALLOW_IF(pread64, 0, EQ, SERVER_INDEX),
    ALLOW_IF(recvmsg, 0, EQ, SERVER_SOCKET),
    /* It is connected, so it takes no other address. */
    ALLOW_IF(sendto, 0, EQ, SERVER_SOCKET),
    ALLOW_IF(write, 0, EQ, STDERR_FILENO),

    ALLOW_IF(clone, 0, EQ, FORK_FLAGS),
    ALLOW_IF(dup2, 1, EQ, SERVER_SOCKET),
    ALLOW_IF(dup2, 1, EQ, SERVER_INDEX),
    ALLOW(close),
    ALLOW(exit_group),
};
/* clang-format on */

/* Like libseccomp, these give 0 or a negated errno. */

static int allow_on(scmp_filter_ctx filter, int call, int fd)
{
    return fd < 0 ? 0
                  : seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, SCMP_A0(SCMP_CMP_EQ, fd, 0));
}

static int load_filter(scmp_filter_ctx filter, int page_map, int shared)
{
    for (size_t index = 0; index < COUNT_OF(permissions); index++) {
        const struct permission *permission = &permissions[index];
        int result = seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, permission->call,
                                            permission->condition_count, &permission->condition);
        if (result < 0)
            return result;
    }
    int result = seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    if (result == 0)
        result = allow_on(filter, SCMP_SYS(pread64), page_map);
    if (result == 0)
        result = allow_on(filter, SCMP_SYS(pread64), shared)
                     ?: allow_on(filter, SCMP_SYS(pwrite64), shared);
    if (result == 0) /* On every thread. */
        result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    return result < 0 ? result : seccomp_load(filter);
}

struct error *confinement_enter(int shared)
{
    int page_map = touched_keep_map();
    /* The limit alone does not stop a core_pattern that pipes to a program. */
    if (setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
        return error_from_errno("cannot turn off the replay's core dumps");

    /* The C library tries calls that it can do without. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    int result = filter ? load_filter(filter, page_map, shared) : -ENOMEM;
    seccomp_release(filter);
    errno = -result;
    return result < 0 ? error_from_errno("cannot confine the replay with seccomp") : NULL;
}

pid_t confinement_fork(void)
{
    pid_t copy = (pid_t)syscall(SYS_clone, FORK_FLAGS, NULL, NULL, NULL, 0);
    if (copy == 0)
        touched_forget_map();
    return copy;
}
