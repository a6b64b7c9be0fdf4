/* With the alignment flag set only the program's own misaligned accesses fault. */
#include "signalling.h"

enum {
    ALIGNMENT_CHECK = 1 << 18
};
static long words[2];

static void allow(int number, siginfo_t *info, void *context)
{
    SAVED(context, EFL) &= ~ALIGNMENT_CHECK;
    signals_seen += info->si_code == BUS_ADRALN;
}

int main(void)
{
    handle_signal(SIGBUS, allow, 0);
    long number = SYS_sched_yield;
    __asm__ volatile("lea -128(%%rsp), %%rsp; pushf; orl %2, (%%rsp); popf; lea 128(%%rsp), %%rsp\n"
                     "syscall; jmp 1f; 1: mov 1(%1), %0"
                     : "+a"(number)
                     : "r"(words), "i"(ALIGNMENT_CHECK)
                     : "rcx", "r11", "memory");
    CHECK_EQUAL(signals_seen, 1);
}
