/* A return from a frame that cannot be read ends the program with SIGSEGV. */
// signal: SIGSEGV
#include "check.h"

int main(void)
{
    __asm__ volatile("mov $4096, %%esp; syscall" : : "a"(SYS_rt_sigreturn));
}
