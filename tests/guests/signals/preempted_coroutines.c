/* A timer's handler switches between contexts, so handlers return out of order. */
#include "signalling.h"

static ucontext_t contexts[2];
static volatile int running;
static volatile long progress[2];

static void preempt(int number, siginfo_t *info, void *context)
{
    signals_seen++;
    running = !running;
    swapcontext(&contexts[!running], &contexts[running]);
}

static void work(void)
{
    mask_signal(SIG_UNBLOCK, SIGALRM);
    for (;;)
        progress[1]++;
}

int main(void)
{
    mask_signal(SIG_BLOCK, SIGALRM);
    getcontext(&contexts[1]);
    contexts[1].uc_stack = (stack_t){map_pages(16, PROT_READ | PROT_WRITE), 0, 16 * PAGE};
    makecontext(&contexts[1], work, 0);
    handle_signal(SIGALRM, preempt, 0);
    alarm_in_us(500, 500);
    mask_signal(SIG_UNBLOCK, SIGALRM);
    while (signals_seen < 20 || !progress[1])
        progress[0]++;
    mask_signal(SIG_BLOCK, SIGALRM);
}
