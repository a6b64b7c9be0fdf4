#include "bbcount/record/seccomp/confinement.h"

#include <asm/unistd.h>
#include <errno.h>
#include <linux/audit.h>
#include <sys/param.h>
#include <sys/prctl.h>

#include "bbcount/guest/memory.h"
#include "bbcount/record/calls/calls.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/seccomp/judging.h"
#include "bbcount/record/seccomp/kernel_filters.h"
#include "bbcount/record/seccomp/listeners.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/threads/threads.h"

#define INSTRUCTIONS_PER_FILTER 4
#define HIGHEST_ERROR 4095
#define SIGSYS_FROM_SECCOMP 1

static void confine(const struct filter *filter)
{
    running->filter = filter;
    run_serve_calls(judge_quick_call);
}

static void take_on(struct bpf_program program, uint32_t flags)
{
    confine(filters_add(running->filter, program, flags));
    feed_confine(journal_feed());
    feed_isolate(journal_feed());
    feed_set_apart(journal_feed());
}

void confinement_inherit(char *const *filters)
{
    const struct filter *newest = filters_parse(filters);
    if (newest)
        confine(newest);
    for (const struct filter *filter = newest; filter; filter = filter->previous)
        ASSERT(!filter_has_listener(filter) || listeners_open_gate());
}

bool confinement_is_strict(void)
{
    return running->filter && running->filter->flags & FILTER_IS_STRICT;
}

static int64_t give_to_kernel(struct bpf_program program, uint32_t flags)
{
    filter_code code = kernel_filter_build(program, flags);
    struct sock_fprog given = {code.count, code.items};
    int64_t result = FOR_GUEST(KERNEL(seccomp, SECCOMP_SET_MODE_FILTER, flags, (uint64_t)&given));
    ARRAY_FREE(&code);
    return result;
}

static int64_t enter_strict_mode(const struct syscall *call)
{
    static const struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, arch)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 0, 5),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_read, 4, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_write, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_exit, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, __NR_rt_sigreturn, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct bpf_program program = {code, COUNT_OF(code)};
    /* The filter may be one from before the recording. */
    if ((uint32_t)call->arguments[1] || call->arguments[2] || running->filter ||
        prctl(PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED)
        return -EINVAL;
    int64_t result = give_to_kernel(program, 0);
    /* Strict mode needs no privilege, and leaves no way to gain any. */
    if (result == -EACCES && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0)
        result = give_to_kernel(program, 0);
    if (result == 0)
        take_on(program, FILTER_IS_STRICT);
    return result;
}

/* The kernel chooses among the errors, for a program that it will certainly refuse. */
static int64_t refuse(const struct syscall *call, const struct sock_fprog *program)
{
    int64_t result =
        KERNEL(seccomp, SECCOMP_SET_MODE_FILTER, call->arguments[1], (uint64_t)program);
    ASSERT(is_failure(result));
    return result;
}

/* The kernel cannot count a program that it is not given. */
static bool has_room_for(struct bpf_program program)
{
    size_t total = program.length;
    for (const struct filter *filter = running->filter; filter; filter = filter->previous)
        total += filter->program.length + INSTRUCTIONS_PER_FILTER;
    return total <= MOST_INSTRUCTIONS;
}

static int64_t add_filter(const struct syscall *call)
{
    static struct sock_filter code[BPF_MAXINSNS];
    struct sock_filter no_return = BPF_STMT(BPF_LD | BPF_IMM, 0);
    uint32_t flags = call->arguments[1];
    struct sock_fprog given;
    if (!guest_read(call->arguments[2], &given, sizeof(given)))
        return refuse(call, NULL);
    if (!given.filter || given.len == 0 || given.len > BPF_MAXINSNS)
        return refuse(call, &(struct sock_fprog){given.len, NULL});
    if (!guest_read((uint64_t)given.filter, code, given.len * sizeof(*code)))
        return refuse(call, &(struct sock_fprog){given.len, (struct sock_filter *)sizeof(*code)});
    struct bpf_program program = {code, given.len};
    if (!bpf_is_valid(program))
        return refuse(call, &(struct sock_fprog){1, &no_return});

    bool listens = flags & SECCOMP_FILTER_FLAG_NEW_LISTENER;
    if (!has_room_for(program) || (listens && !listeners_open_gate()))
        return -ENOMEM;
    /* A positive result is the listener, or else a thread that cannot be synchronised. */
    int64_t result = give_to_kernel(program, flags);
    if (result < 0 || (result > 0 && !listens))
        return result;
    take_on(program, flags);
    if (flags & SECCOMP_FILTER_FLAG_TSYNC)
        threads_spread_filter();
    return result;
}

static int64_t handle_seccomp(const struct syscall *call)
{
    switch ((uint32_t)call->arguments[0]) {
    case SECCOMP_SET_MODE_STRICT:
        return enter_strict_mode(call);
    case SECCOMP_SET_MODE_FILTER:
        return add_filter(call);
    default:
        return call_by_table(call);
    }
}

call_family seccomp_calls = {
    [__NR_seccomp] = handle_seccomp,
    [__NR_ioctl] = listeners_record_ioctl,
};

/* The guest has the call's number in rax again when the signal comes. */
static void end_with_signal(const struct syscall *call, uint64_t rax, struct verdict verdict)
{
    siginfo_t info = {.si_signo = verdict.filter->flags & FILTER_IS_STRICT ? SIGKILL : SIGSYS,
                      .si_errno = (int)(verdict.answer & SECCOMP_RET_DATA),
                      .si_code = SIGSYS_FROM_SECCOMP};
    info.si_call_addr = guest_pointer(guest.cpu->registers.rip);
    info.si_syscall = (int)call->number;
    info.si_arch = AUDIT_ARCH_X86_64;
    ticks_return((int64_t)rax);
    signals_force(&info, (verdict.answer & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_TRAP);
}

static bool ask_listener(const struct syscall *call, uint64_t rax, unsigned length,
                         const struct filter *filter)
{
    int64_t result = listeners_record_call(filter, call);
    if (result != RESULT_CONSENT)
        call_end(rax, length, result);
    return result == RESULT_CONSENT;
}

bool confinement_admits(const struct syscall *call, uint64_t rax, unsigned length)
{
    struct verdict verdict = judge_call(call, guest.cpu->registers.rip);
    if (action_allows(verdict.answer))
        return true;
    ticks_before_wait();
    uint32_t action = verdict.answer & SECCOMP_RET_ACTION_FULL;
    if (running->signals.interrupted)
        call_end(rax, length, RESULT_RESTART);
    else if (action == SECCOMP_RET_ERRNO)
        ticks_return(-(int64_t)MIN(verdict.answer & SECCOMP_RET_DATA, HIGHEST_ERROR));
    else if (action == SECCOMP_RET_TRACE) /* No tracer can have asked for these. */
        ticks_return(-ENOSYS);
    else if (action == SECCOMP_RET_USER_NOTIF)
        return ask_listener(call, rax, length, verdict.filter);
    else if (action == SECCOMP_RET_KILL_THREAD && !threads_is_alone())
        call_end(rax, length, call_record(&(struct syscall){.number = __NR_exit}));
    else
        end_with_signal(call, rax, verdict);
    return false;
}
