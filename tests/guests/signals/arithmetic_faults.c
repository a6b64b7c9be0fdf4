/* Integer, SSE and x87 faults each come with their code and the program's own address. */
// flags: -lm
#include <fenv.h>
#include <setjmp.h>

#include "signalling.h"

static sigjmp_buf resume;
static volatile int integer;
static volatile double scalar;
static volatile long double extended;

static void leave(int number, siginfo_t *info, void *context)
{
    CHECK_EQUAL(info->si_addr, SAVED(context, RIP));
    siglongjmp(resume, info->si_code);
}

#define CHECK_TRAPS(statement, code)   \
    switch (sigsetjmp(resume, true)) { \
    case 0:                            \
        feenableexcept(FE_DIVBYZERO);  \
        statement;                     \
    default:                           \
        CHECK(!#statement);            \
    case code:                         \
        break;                         \
    }

int main(void)
{
    handle_signal(SIGFPE, leave, 0);
    CHECK_TRAPS(integer = 7 / integer, FPE_INTDIV);
    CHECK_TRAPS(scalar = 1 / scalar, FPE_FLTDIV);
    CHECK_TRAPS(extended = 1 / extended, FPE_FLTDIV);
}
