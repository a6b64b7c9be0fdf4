/* iretq, and far calls, jumps and returns within the 64-bit code segment. */
#include "stepped.h"

    START
    ROUNDS
    FILL_REGISTERS
    mov %ss, %eax
    mov %cs, %ebx
    lea -64(%rsp), %rcx
    lea 1f(%rip), %rdx
    push %rax
    push %rcx
    push $0x202 | ALL_STATUS_FLAGS
    push %rbx
    push %rdx
    iretq
    ud2
1:  NOTE_FLAGS
    NOTE %rsp

    lea 1f(%rip), %rdx
    push %rbx
    push %rdx
    lretq
    ud2
1:  lea 1f(%rip), %rdx
    push %rbx
    push %rdx
    lretq $64
    ud2
1:  NOTE_FLAGS
    NOTE %rsp

    /* Only the forms with 32-bit offsets mean the same to Intel and AMD. */
#if HAS_32_BIT_ADDRESSES
    movl $1f, data(%rip)
    mov %bx, data+4(%rip)
    ljmp *data(%rip)
    ud2
1:  movl $far_callee, data(%rip)
    lea data(%rip), %rsi
    lcall *(%rsi)
    NOTE_FLAGS
    NOTE %rsp
#endif
    FINISH

far_callee:
    mov (%rsp), %eax
    NOTE %rax
    lretl
