/* A stack overflow is handled on the alternate stack, in the first thread and in another. */
#include <setjmp.h>
#include <sys/resource.h>

#include "signalling.h"
#include "threading.h"

static sigjmp_buf resume;
static stack_t alternate;

static void leave(int number, siginfo_t *info, void *context)
{
    CHECK(is_on_stack(alternate));
    CHECK(labs((char *)info->si_addr - (char *)SAVED(context, RSP)) < PAGE);
    siglongjmp(resume, 1);
}

static int recurse(volatile char *previous)
{
    volatile char frame[200] = {1};
    return previous[0] ? recurse(frame) + frame[1] : 0;
}

static void *overflow(void *unused)
{
    alternate = use_alternate_stack(0);
    if (!sigsetjmp(resume, true))
        recurse("x");
    puts("recovered");
    return NULL;
}

int main(void)
{
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20}) == 0);
    handle_signal(SIGSEGV, leave, SA_ONSTACK);
    overflow(NULL);
    run_threads(1, overflow);
}
