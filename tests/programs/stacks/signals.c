/* Handlers that run after a system call, inside another handler, on an alternate stack, on a
 * function's first instruction and after a call to a bad address. */
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>

#include "work.h"

static sigjmp_buf escape;

/* The byte before `traps_at_once` is in a function with another frame. */
__asm__(".type before_trap, @function\n"
        "before_trap: .cfi_startproc\n"
        "    sub $40, %rsp\n"
        "    .cfi_adjust_cfa_offset 40\n"
        "    hlt\n"
        "    .cfi_endproc\n"
        ".size before_trap, . - before_trap\n"
        ".type traps_at_once, @function\n"
        "traps_at_once: .cfi_startproc\n"
        "    ud2\n"
        "    .cfi_endproc\n"
        ".size traps_at_once, . - traps_at_once\n");
void traps_at_once(void);

KEEP static void on_inner(int signal)
{
    SPIN(signal);
}

KEEP static void on_outer(int signal)
{
    raise(SIGUSR2);
    SPIN(signal);
}

KEEP static void on_fault(int signal)
{
    siglongjmp(escape, signal);
}

KEEP static void raises(void)
{
    raise(SIGUSR1);
}

KEEP static void survives(void (*function)(void))
{
    if (!sigsetjmp(escape, 1))
        function();
}

int main(void)
{
    static char alternate[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof(alternate)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_outer}, NULL);
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = on_inner, .sa_flags = SA_ONSTACK}, NULL);
    sigaction(SIGILL, &(struct sigaction){.sa_handler = on_fault}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault, .sa_flags = SA_ONSTACK}, NULL);
    raises();
    survives(traps_at_once);
    survives(NULL);
    return 0;
}
