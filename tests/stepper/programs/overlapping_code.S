/* Jumps into the middle of a block, and of an instruction. */
#include "stepped.h"

    START
    ROUNDS
    mov $3, %ecx
    inc %r15
1:  NOTE %rcx
    loop 1b

    /* Skipping a lock prefix, as glibc does in a program with one thread. */
    testb $1, rounds_left(%rip)
    jz 1f + 1
1:  lock incq data(%rip)

    /* The immediate is inc %eax; ret; nop. */
    call hidden
    call hidden + 1
    NOTE %rax

    /* jmp into its own second byte, which starts inc %eax. */
    .byte 0xeb, 0xff, 0xc0
    NOTE %rax

    /* What follows a branch that is always taken need not be code. */
    xor %eax, %eax
    jz 1f
    .byte 0x06, 0x0f, 0xff, 0x62, 0xc4
1:  FINISH

hidden:
    mov $0x90c3c0ff, %eax
    ret
