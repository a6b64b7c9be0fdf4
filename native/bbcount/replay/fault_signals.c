#include "bbcount/replay/fault_signals.h"

#include <signal.h>

#include "bbcount/replay/stack_room.h"
#include "bbcount/translate/run.h"
#include "support/memory.h"

static const int fault_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP};

/* Light: see translate/context.h. */
static void catch_fault(int number, siginfo_t *info, void *context)
{
    if (number == SIGSEGV && info->si_code == SEGV_MAPERR &&
        stack_room_catch_fault((uint64_t)info->si_addr))
        return;
    if (info->si_code <= 0 || !run_catch_fault(number, info, context))
        __builtin_trap();
}

void fault_signals_catch(void)
{
    static char signal_stack[64 << 10];
    stack_t stack = {.ss_sp = signal_stack, .ss_size = sizeof(signal_stack)};
    struct sigaction action = {.sa_sigaction = catch_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigset_t faults;
    sigemptyset(&faults);
    sigfillset(&action.sa_mask);
    sigaltstack(&stack, NULL);
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++) {
        sigaddset(&faults, fault_signals[i]);
        sigaction(fault_signals[i], &action, NULL);
    }
    sigprocmask(SIG_UNBLOCK, &faults, NULL);
}

bool ended_by_fault(const struct log_process *process)
{
    for (size_t i = 0; i < COUNT_OF(fault_signals); i++)
        if (process->ending == ENDING_SIGNALLED && process->ending_code == fault_signals[i])
            return true;
    return false;
}
