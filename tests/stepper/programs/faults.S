/* A fault ends its block, and the handler sees the registers as they were at the instruction. */
#include "stepped.h"

    START
    HANDLE_FAULTS
    ROUNDS 2
    FILL_REGISTERS
    movq %rbx, %xmm3
    SET_FLAGS ALL_STATUS_FLAGS
    EXPECT_FAULT ud2
    EXPECT_FAULT int3
    EXPECT_FAULT .byte 0xcd, 3 /* int $3 in two bytes */
    EXPECT_FAULT int $0x21
    EXPECT_FAULT hlt
    EXPECT_FAULT .byte 0x06 /* no instruction in 64-bit code */
    EXPECT_FAULT mov 8, %rcx
    EXPECT_FAULT mov (%rbx), %rcx
    EXPECT_FAULT mov %rax, _start(%rip)
    EXPECT_FAULT movaps data+1(%rip), %xmm3
    EXPECT_FAULT incq _start(%rip)
    EXPECT_FAULT pop _start(%rip)

    /* In the middle of a block, after instructions that set the flags and before others. */
    add %rbx, %rax
    EXPECT_FAULT mov 8, %rcx
    jmp 1f
1:  lea 2f(%rip), %r14
    mov %r14, resume_at(%rip)
    mov 8, %rcx
    cmp %rax, %rbx
    jz 2f
2:  NOTE_FLAGS

    xor %ecx, %ecx
    EXPECT_FAULT div %rcx

    /* The flags are unspecified where the instruction would have set them all. */
    movq $~ALL_STATUS_FLAGS, kept_flags(%rip)
    EXPECT_FAULT add 8, %rcx
    EXPECT_FAULT add %rax, _start(%rip)
    movq $-1, kept_flags(%rip)

    /* Part of the way through a string. */
    lea signal_stack(%rip), %rsi
    lea _start(%rip), %rdi
    mov $5, %ecx
    EXPECT_FAULT rep movsb
    FINISH
