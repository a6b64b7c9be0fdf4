/* Faults and timer signals mix, as in a runtime with guard pages and a profiler. */
#include "signalling.h"
#include "threading.h"

static _Atomic int faults;

static void skip_load(int number, siginfo_t *info, void *context)
{
    faults++;
    SAVED(context, RIP) += 2;
}

static void *fault_often(void *unused)
{
    for (int round = 0; round < 1500; round++)
        __asm__ volatile("mov (%%rcx), %%eax" : : "c"(NULL) : "rax");
    return NULL;
}

int main(void)
{
    handle_signal(SIGSEGV, skip_load, 0);
    handle_signal(SIGALRM, count_signal, 0);
    alarm_in_us(100, 100);
    run_threads(2, fault_often);
    CHECK_EQUAL(faults, 3000);
}
