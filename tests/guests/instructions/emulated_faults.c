/* Instructions that the engine stands in for fault as the real ones do. */
#include <setjmp.h>

#include "signalling.h"

static sigjmp_buf resume;
static _Alignas(64) unsigned char area[16384];

static void leave(int number, siginfo_t *info, void *context)
{
    SAY("%d %d\n", number, info->si_code);
    siglongjmp(resume, 1);
}

#define CHECK_FAULTS(instruction, address)                                                 \
    if (!sigsetjmp(resume, true)) {                                                        \
        __asm__ volatile(instruction : : "r"(address), "a"(3), "d"(0), "c"(9) : "memory"); \
        CHECK(!instruction);                                                               \
    }

int main(void)
{
    REQUIRE(__builtin_cpu_supports("xsave"));
    handle_signal(SIGSEGV, leave, 0);
    char *forbidden = map_pages(4, PROT_NONE);
    CHECK_FAULTS("xsave (%0)", forbidden);
    CHECK_FAULTS("xsave (%0)", area + 8);
    CHECK_FAULTS("xrstor (%0)", forbidden);
    CHECK_FAULTS("fxsave (%0)", forbidden);
    CHECK_FAULTS("fxsave (%0)", area + 8);
    CHECK_FAULTS("fnstenv (%0)", forbidden);
    CHECK_FAULTS("xgetbv", area);
    memset(area, 0xff, sizeof area);
    CHECK_FAULTS("xrstor (%0)", area);
    CHECK_FAULTS("fxrstor (%0)", area);
}
