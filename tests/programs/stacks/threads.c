/* New flows of control: a thread, a bare clone, a vfork child and a makecontext coroutine. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "work.h"

static _Alignas(16) char stack[1 << 16];
static ucontext_t outside, inside;

KEEP static void work(void)
{
    SPIN(10);
}

KEEP static void *in_thread(void *argument)
{
    work();
    return argument;
}

KEEP static int in_clone(void *argument)
{
    work();
    return argument != NULL;
}

KEEP static void in_context(void)
{
    swapcontext(&inside, &outside);
    work();
}

KEEP static void starts_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

KEEP static void starts_children(void)
{
    clone(in_clone, stack + sizeof(stack), CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    if (vfork() == 0) {
        work();
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
}

KEEP static void starts_context(void)
{
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    inside.uc_link = &outside;
    makecontext(&inside, in_context, 0);
    swapcontext(&outside, &inside);
    swapcontext(&outside, &inside);
}

int main(void)
{
    starts_thread();
    starts_children();
    starts_context();
    return 0;
}
