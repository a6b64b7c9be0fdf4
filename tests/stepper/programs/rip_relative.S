/* RIP-relative operands, in instructions that use each register that could stand in for rip. */
#include "stepped.h"

    START
    ROUNDS
    FILL_REGISTERS
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13
    add %\register, data(%rip)
    xor data(%rip), %\register
    xchg %\register, data+8(%rip)
    jmp 1f
1:
    .endr
    mov %rsp, data+16(%rip)
    mov data+16(%rip), %rsp

    /* An immediate follows the displacement. */
    movb $0x12, data+24(%rip)
    addw $0x1234, data+26(%rip)
    movl $0x12345678, data+28(%rip)
    cmpq $-1, data+24(%rip)
    NOTE_FLAGS
    imul $1000, data+24(%rip), %rax
    lock btsl $5, data+32(%rip)
    shld $4, %rbx, data+40(%rip)
    pshufd $0x1b, data(%rip), %xmm1
    pextrw $3, %xmm1, data+48(%rip)
    jmp 1f

    /* Operands that the encoding does not name, and the high byte registers. */
1:  mulq data+24(%rip)
    mov $0, %edx
    divq data+24(%rip)
    shlq %cl, data+40(%rip)
    lock cmpxchg %rsi, data+56(%rip)
    lock cmpxchg16b data+64(%rip)
    lock cmpxchg16b data+64(%rip)
    mov %ah, data+80(%rip)
    mov data+24(%rip), %bh
    movzbl data+24(%rip), %r8d
    pcmpestri $0, data(%rip), %xmm1
    jmp 1f

1:  push data+24(%rip)
    pop data+88(%rip)
    pushw data+24(%rip)
    popw data+96(%rip)
    lea data(%rip), %rax
    lea data(%rip), %ebx
    lea data(%rip), %cx
    lea data(%eip), %rdx
    lea 0x7fffffff(%rip), %rsi
    lea -0x80000000(%rip), %rdi
    lea 0(%rip), %r8
    mov 1f(%rip), %r9 /* the program's own code */
    prefetcht0 0x7fffff00(%rip)
    nopl -0x7fffff00(%rip)
    .byte 0x49, 0x8b, 0x2d /* mov data(%rip), %rbp, with a REX.B that means nothing */
    .long data - . - 4
    jmp 1f

1:  fildl data+28(%rip)
    fstpl data+104(%rip)
    stmxcsr data+112(%rip)
    ldmxcsr data+112(%rip)
    movq data(%rip), %mm1
    movq %mm1, data+120(%rip)
    emms
    crc32q data(%rip), %rax
#if HAS_32_BIT_ADDRESSES
    add data(%eip), %rbx
#endif
    jmp 1f

1:
#if defined(__AVX2__) && defined(__BMI2__)
    vmovdqu data(%rip), %ymm2
    vpaddq data+32(%rip), %ymm2, %ymm11
    vpermq $0x4e, data(%rip), %ymm3
    vpblendvb %ymm2, data+8(%rip), %ymm3, %ymm4
    vextracti128 $1, %ymm11, data+128(%rip)
    andn data(%rip), %rax, %rcx
    mulx data(%rip), %rax, %rcx
    mulx data(%rip), %rsi, %rdi
    shlx %rbx, data(%rip), %rsi
    rorx $7, data(%rip), %r8
    blsr data(%rip), %rax
    jmp 1f
1:
#endif
#ifdef __AVX512F__
    kmovw data(%rip), %k1
    vpaddd data(%rip){1to16}, %zmm2, %zmm20{%k1}
    vpternlogd $0x96, data+64(%rip), %zmm20, %zmm5
    vmovdqu64 %zmm5, data+192(%rip)
    jmp 1f
1:
#endif
    .irp register, rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9
    NOTE %\register
    .endr
    FINISH
