/* A handler's entry and the return from it each start a block, also when handlers nest. */
#include "stepped.h"

#define SIGUSR1 10
#define SIGUSR2 12
#define SIG_BLOCK 0
#define SIG_UNBLOCK 1

.macro RAISE signal
    SYSTEM_CALL __NR_getpid
    mov %eax, %edi
    mov $\signal, %esi
    SYSTEM_CALL __NR_kill
.endm

.macro MASK how
    mov $\how, %edi
    lea both(%rip), %rsi
    mov $0, %edx
    mov $8, %r10d
    SYSTEM_CALL __NR_rt_sigprocmask
.endm

    START
    HANDLE SIGUSR1, outer
    HANDLE SIGUSR2, inner
    ROUNDS
    FILL_REGISTERS
    movq %rbx, %xmm5
    fldpi
    SET_FLAGS 0x400 | ALL_STATUS_FLAGS
    RAISE SIGUSR2
    RAISE SIGUSR1
    NOTE_FLAGS
    cld
    fstp %st(0)

    /* Both arrive at once: the second frame is built before the first handler starts. */
    MASK SIG_BLOCK
    RAISE SIGUSR1
    RAISE SIGUSR2
    MASK SIG_UNBLOCK

    MASK SIG_BLOCK
    RAISE SIGUSR2
    lea none(%rip), %rdi
    mov $8, %esi
    SYSTEM_CALL __NR_rt_sigsuspend
    NOTE %rax
    MASK SIG_UNBLOCK
    FINISH

outer:
    RAISE SIGUSR2
    shlq data(%rip)
    ret
inner:
    incq data(%rip)
    pcmpeqb %xmm5, %xmm5
    ret

    .data
both: .quad 1 << (SIGUSR1 - 1) | 1 << (SIGUSR2 - 1)
none: .quad 0
