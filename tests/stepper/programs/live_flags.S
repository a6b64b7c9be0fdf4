/* Flags survive every transfer, and instructions that set only some or leave them undefined. */
#include "stepped.h"

/* The instruction starts a block, where a translator would like to count with an `add`. */
.macro AFTER_BRANCH instruction:vararg
    .irp flags, 0, ALL_STATUS_FLAGS
    mov $0x1234, %eax
    mov $7, %ebx
    mov $0, %ecx
    mov $0, %edx
    SET_FLAGS \flags
    jmp .Lblock\@_\flags
.Lblock\@_\flags:
    \instruction
    jc .Lafter\@_\flags
.Lafter\@_\flags:
    NOTE_FLAGS
    NOTE %rax
    .endr
.endm

    START
    ROUNDS 2
    AFTER_BRANCH nop
    AFTER_BRANCH inc %eax
    AFTER_BRANCH dec %eax
    AFTER_BRANCH adc %ebx, %eax
    AFTER_BRANCH sbb %eax, %eax
    AFTER_BRANCH shl %cl, %eax
    AFTER_BRANCH shl $0, %eax
    AFTER_BRANCH shl $32, %eax
    AFTER_BRANCH shr $3, %eax
    AFTER_BRANCH sar %eax
    AFTER_BRANCH shld %cl, %ebx, %eax
    AFTER_BRANCH rol $3, %eax
    AFTER_BRANCH rcl %eax
    AFTER_BRANCH imul %ebx, %eax
    AFTER_BRANCH mul %ebx
    AFTER_BRANCH div %ebx
    AFTER_BRANCH bsf %ecx, %eax
    AFTER_BRANCH bsr %ebx, %eax
    AFTER_BRANCH tzcnt %ebx, %eax
    AFTER_BRANCH popcnt %ebx, %eax
    AFTER_BRANCH bt $2, %eax
    AFTER_BRANCH and %ebx, %eax
    AFTER_BRANCH test %eax, %eax
    AFTER_BRANCH xor %eax, %eax
    AFTER_BRANCH not %eax
    AFTER_BRANCH neg %eax
    AFTER_BRANCH cmc
    AFTER_BRANCH clc
    AFTER_BRANCH sahf
    AFTER_BRANCH lahf
    AFTER_BRANCH seto %al
    AFTER_BRANCH cmovp %ebx, %eax
    AFTER_BRANCH cmpxchg8b data(%rip)
    AFTER_BRANCH cmpxchg %ebx, data(%rip)
    AFTER_BRANCH ucomisd %xmm0, %xmm1
    AFTER_BRANCH repe cmpsb
    AFTER_BRANCH repne scasb
    AFTER_BRANCH call returns

    /* Instructions that the engine emulates. Their results differ between runs. */
    SET_FLAGS ALL_STATUS_FLAGS
    rdtsc
    mov $0, %eax
    cpuid
    mov $0, %ecx
    xgetbv
    FILL_REGISTERS
    NOTE_FLAGS

    /* The direction flag and the ID flag. */
    SET_FLAGS 0x200400
    call returns
    lea returns(%rip), %rax
    call *%rax
    SYSTEM_CALL __NR_sched_yield
    NOTE %r11
    NOTE_FLAGS
    SET_FLAGS 0
    FINISH

returns:
    ret
