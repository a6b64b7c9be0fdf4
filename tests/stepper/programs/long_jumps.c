/* glibc's setjmp and longjmp, amid compiled code: recursion, a jump table and function pointers. */
#include <asm/prctl.h>
#include <setjmp.h>
#include <stdint.h>

#include "freestanding.h"

static jmp_buf outer, inner;
static uint64_t digest;

/* glibc reads its pointer guard from the thread's control block. */
static uint64_t control_block[512];
enum {
    POINTER_GUARD = 6
};

/* glibc's own would bring in the rest of the library, and its start-up code. */
void _longjmp_unwind(void)
{
}

void __stack_chk_fail(void)
{
    __builtin_trap();
}

static void descend(int depth, int choice);
static void (*volatile next_level)(int, int) = descend;

static void descend(int depth, int choice)
{
    digest = digest * 31 + depth;
    if (depth > 0) {
        next_level(depth - 1, choice);
        digest++;
        return;
    }
    switch (choice % 6) {
    case 0:
        _longjmp(inner, choice);
    case 1:
        _longjmp(outer, choice);
    case 2:
        digest ^= digest >> 7;
        break;
    case 3:
        digest /= 3;
        break;
    case 4:
        longjmp(inner, 4);
    case 5:
        digest = ~digest;
    }
}

int main(void)
{
    control_block[POINTER_GUARD] = 0x0123456789abcdef;
    SYSTEM_CALL(arch_prctl, ARCH_SET_FS, control_block);

    static int round;
    int jumped = setjmp(outer);
    digest += jumped;
    while (++round < 20)
        if (!setjmp(inner))
            descend(round % 7, round);
    SYSTEM_CALL(write, 1, &digest, sizeof digest);
    return 0;
}
