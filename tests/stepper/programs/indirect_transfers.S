/* Calls and jumps through every kind of operand, with the flags and registers live. */
#include "stepped.h"

/* Sends a call and then a jump through `operand`, which reads what is stored in `place`. */
.macro THROUGH place, operand, prefix=
    lea callee(%rip), %r14
    mov %r14, \place
    \prefix call *\operand
    lea .Ltarget\@(%rip), %r14
    mov %r14, \place
    \prefix jmp *\operand
    ud2
.Ltarget\@:
    NOTE_FLAGS
.endm

    START
    SET_BASE ARCH_SET_FS, data
    SET_BASE ARCH_SET_GS, data + 256
    ROUNDS
    FILL_REGISTERS
    SET_FLAGS ALL_STATUS_FLAGS
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14
    THROUGH %\register, %\register
    .endr
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13
    lea data(%rip), %\register
    THROUGH (%\register), (%\register)
    THROUGH 200(%\register), 200(%\register)
    .endr

    SET_FLAGS 0
    mov $3, %ecx
    THROUGH 32(%rax), "8(%rax, %rcx, 8)"
    THROUGH 6(%rax), "(%r13, %rcx, 2)"
    THROUGH data(%rip), data(%rip)
    THROUGH data+16(%rip), %fs:16
    THROUGH data+19(%rip), %fs:16(%rcx)
    THROUGH data+264(%rip), %gs:8
    THROUGH %rax, %rax, notrack
    THROUGH %rdx, %rdx, bnd
    THROUGH (%rbx), (%rbx), notrack
    THROUGH data(%rip), data(%rip), bnd

    /* The operand is read before the return address is pushed, even over it. */
    THROUGH (%rsp), (%rsp)
    THROUGH 8(%rsp), 8(%rsp)
    THROUGH -8(%rsp), -8(%rsp)
    THROUGH -128(%rsp), -128(%rsp)
    THROUGH 24(%rsp), "(%rsp, %rcx, 8)"

#if HAS_32_BIT_ADDRESSES
    THROUGH data(%rip), data
    THROUGH data+24(%rip), "data(, %rcx, 8)"
    THROUGH data(%rip), data(%eip)
    bts $40, %rbx
    THROUGH data(%rip), (%ebx)
#endif
    FINISH

callee:
    endbr64
    mov (%rsp), %r14
    NOTE %r14
    NOTE_FLAGS
    ret
