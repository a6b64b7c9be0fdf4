/* The calls by which a process changes its root, its namespaces or its user, or gives up rights to
 * files: `isolation_calls`. The kernel does all of that itself. */
#include <sys/syscall.h>

#include "bbcount/kernel/numbers.h"
#include "bbcount/record/calls/calls.h"
#include "bbcount/record/core/descriptors.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/recorder.h"
#include "bbcount/record/threads/threads.h"
#include "support/clock.h"

static int64_t isolate(const struct syscall *call)
{
    int64_t result = call_by_table(call);
    if (result == 0)
        threads_note_isolation();
    return result;
}

static int64_t take_on_rules(const struct syscall *call)
{
    recorder_add_option(OPTION_LANDLOCK);
    return isolate(call);
}

static int64_t stop_sharing(const struct syscall *call)
{
    int64_t result = call->arguments[0] & NAMESPACE_FLAGS ? isolate(call) : call_by_table(call);
    if (result == 0 && call->arguments[0] & CLONE_FILES)
        descriptors_unshared();
    return result;
}

static int64_t join_namespace(const struct syscall *call)
{
    int64_t lead = clock_wall_lead();
    int64_t result = isolate(call);
    feed_follow_clock(journal_feed(), lead);
    return result;
}

static int64_t change_user(const struct syscall *call)
{
    uid_t before = geteuid();
    int64_t result = call_by_table(call);
    if (geteuid() != before)
        feed_set_apart(journal_feed());
    return result;
}

/* The supervisor may still have files open for a process that has just ended. */
static int64_t unmount(const struct syscall *call)
{
    feed_settle(journal_feed());
    return call_by_table(call);
}

call_family isolation_calls = {
    [__NR_fchroot] = isolate,     [SYS_chroot] = isolate,
    [SYS_pivot_root] = isolate,   [SYS_unshare] = stop_sharing,
    [SYS_setns] = join_namespace, [SYS_setuid] = change_user,
    [SYS_setreuid] = change_user, [SYS_setresuid] = change_user,
    [SYS_umount2] = unmount,      [SYS_landlock_restrict_self] = take_on_rules,
};
