/* A signal whose frame cannot be written ends the program with SIGSEGV. */
// signal: SIGSEGV
#include "signalling.h"

int main(void)
{
    handle_signal(SIGILL, count_signal, 0);
    handle_signal(SIGSEGV, count_signal, 0);
    __asm__ volatile("mov $4096, %esp; ud2");
}
