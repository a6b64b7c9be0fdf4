/* Loops that wait for another thread without a system call end, whatever their branch. */
#include "threading.h"

static volatile int turn;

static void spin_until(int wanted)
{
    switch (wanted / 2) {
    case 0:
        while (turn != wanted)
            continue;
        break;
    case 1: /* No instruction sets the flags. */
        __asm__ volatile("1: mov %0, %%ecx; lea (%%rcx, %q1), %%ecx; jrcxz 2f; jmp 1b; 2:"
                         :
                         : "m"(turn), "r"(-wanted)
                         : "rcx");
        break;
    case 2: /* Only an indirect jump. */
        __asm__ volatile("1: lea 1b(%%rip), %%rax; lea 2f(%%rip), %%rcx\n"
                         "cmp %1, %0; cmove %%rcx, %%rax; jmp *%%rax; 2:"
                         :
                         : "m"(turn), "r"(wanted)
                         : "rax", "rcx");
        break;
    default: /* Only a return. */
        __asm__ volatile("lea -128(%%rsp), %%rsp; 1: lea 1b(%%rip), %%rax; lea 2f(%%rip), %%rcx\n"
                         "cmp %1, %0; cmove %%rcx, %%rax; push %%rax; ret\n"
                         "2: lea 128(%%rsp), %%rsp"
                         :
                         : "m"(turn), "r"(wanted)
                         : "rax", "rcx");
    }
}

static void *take_turns(void *number)
{
    for (int mine = (long)number; mine < 8; mine += 2) {
        spin_until(mine);
        turn = mine + 1;
    }
    return NULL;
}

int main(void)
{
    run_threads(2, take_turns);
    CHECK_EQUAL(turn, 8);
}
