/* The calls that concern only the thread that makes them: `thread_calls`. */
#include <asm/prctl.h>
#include <errno.h>
#include <sys/syscall.h>

#include "bbcount/guest/layout.h"
#include "bbcount/record/core/handler.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/threads/carrying.h"
#include "bbcount/record/threads/futex.h"
#include "bbcount/record/threads/slices.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/record/threads/waiting.h"
#include "bbcount/translate/run.h"

static int64_t exit_thread(const struct syscall *call)
{
    if (!signals_hold())
        return RESULT_RESTART;
    threads_end_running((uint8_t)call->arguments[0]);
    return kernel_call(call);
}

static int64_t set_tid_address(const struct syscall *call)
{
    running->clear_tid_address = call->arguments[0];
    return running->own_tid;
}

static int64_t control_architecture(const struct syscall *call)
{
    int request = (int)call->arguments[0];
    uint64_t argument = call->arguments[1];
    enum guest_register base =
        request == ARCH_SET_FS || request == ARCH_GET_FS ? GUEST_FS_BASE : GUEST_GS_BASE;
    switch (request) {
    case ARCH_SET_FS:
    case ARCH_SET_GS:
        if (argument >= USER_SPACE_END)
            return -EPERM;
        journal_register(base, argument);
        return 0;
    case ARCH_GET_FS:
    case ARCH_GET_GS:
        return journal_write(argument, &guest.cpu->registers.all[base], sizeof(uint64_t)) ? 0
                                                                                          : -EFAULT;
    case ARCH_GET_CPUID:
        return 1;
    case ARCH_SET_CPUID:
        return -ENODEV;
    default:
        /* The rest concern features that the guest's processor lacks: AMX, shadow stacks. */
        return -EINVAL;
    }
}

static int64_t yield(const struct syscall *call)
{
    if (running == carrier && !carrying_is_worth_a_pause())
        return call_waiting(call, NULL);
    slice_end_soon();
    return FOR_GUEST(kernel_call(call));
}

call_family thread_calls = {
    [SYS_arch_prctl] = control_architecture,
    [SYS_exit] = exit_thread,
    [SYS_futex] = futex_call,
    [SYS_get_robust_list] = futex_get_robust_list,
    [SYS_sched_yield] = yield,
    [SYS_set_robust_list] = futex_set_robust_list,
    [SYS_set_tid_address] = set_tid_address,
};
