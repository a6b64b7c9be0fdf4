/* A program that sets the trap flag is told that it will not be stepped. */
// warning: trap flag
#include "signalling.h"

int main(void)
{
    handle_signal(SIGTRAP, count_signal, 0);
    __asm__ volatile("lea -128(%rsp), %rsp; pushf; pushf; orl $0x100, (%rsp); popf\n"
                     "nop; popf; lea 128(%rsp), %rsp");
}
