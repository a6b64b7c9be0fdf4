/* No transfer, system call or emulated instruction touches the 128 bytes below rsp. */
#include "stepped.h"

    START
    ROUNDS
    mov $-16, %rcx
1:  lea 0x55(%r15, %rcx), %rax
    mov %rax, (%rsp, %rcx, 8)
    inc %rcx
    jnz 1b

    lea 1f(%rip), %rax
    jmp *%rax
1:  lea 1f(%rip), %rax
    mov %rax, data(%rip)
    jmp *data(%rip)
1:  mov $3, %ecx
1:  loop 1b
    addq $1, data+8(%rip)
    SYSTEM_CALL __NR_sched_yield
    rdtsc
    xor %eax, %eax
    cpuid
    FILL_REGISTERS
    call returns

    /* Nor does any of them need a stack. */
    mov %rsp, %rbp
    xor %esp, %esp
    lea 1f(%rip), %rax
    jmp *%rax
1:  incq data+8(%rip)
    SYSTEM_CALL __NR_sched_yield
    mov %rbp, %rsp

    mov $-16, %rcx
1:  mov (%rsp, %rcx, 8), %rax
    NOTE %rax
    inc %rcx
    jnz 1b
    FINISH

returns:
    ret
