/* syscall leaves its return address in rcx and the flags in r11, and keeps all else. */
#include "stepped.h"

    START
    ROUNDS
    .irp flags, 0, ALL_STATUS_FLAGS, 0x441
    FILL_REGISTERS
    movq %rbx, %xmm0
    movq %rbp, %xmm15
    fld1
    SET_FLAGS \flags
    SYSTEM_CALL __NR_sched_yield
    NOTE %rcx
    NOTE %r11
    NOTE_FLAGS
    fstp %st(0)
    .endr
    cld

    /* The first result is the number of the second call: a read of no descriptor. */
    mov $-1, %rdi
    SYSTEM_CALL __NR_sched_yield
    syscall
    NOTE %rax

    /* Flags that are dead after the call still reach r11. */
    cmp %rbx, %rbp
    jmp 1f
1:  SYSTEM_CALL __NR_sched_yield
    add %r11, %r15
    FINISH
