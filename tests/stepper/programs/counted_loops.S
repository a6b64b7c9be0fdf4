/* loop, loope, loopne, jrcxz and their 32-bit forms, and loops that set no flags. */
#include "stepped.h"

    START
    ROUNDS
    .irp flags, 0, ALL_STATUS_FLAGS
    .irp instruction, loop, loope, loopne
    SET_FLAGS \flags
    mov $4, %ecx
1:  NOTE %rcx
    \instruction 1b
    NOTE_FLAGS
    movabs $0x500000003, %rcx
1:  NOTE %rcx
    addr32 \instruction 1b
    NOTE %rcx
    mov $2, %ecx
    \instruction 1f
    NOTE %rcx
1:  NOTE_FLAGS
    .endr
    .endr

    .irp count, 0, 1, 0x100000000
    movabs $\count, %rcx
    jrcxz 1f
    NOTE %r15
1:  jecxz 1f
    NOTE %r15
1:
    .endr

    mov $20, %ecx
1:  loop 1b

    mov $20, %ecx
1:  lea -1(%rcx), %rcx
    jrcxz 2f
    jmp 1b
2:  NOTE_FLAGS

    /* A loop with no direct branch at all. */
    mov $20, %ecx
1:  lea -1(%rcx), %rcx
    lea 1b(%rip), %rax
    lea 2f(%rip), %rdx
    test %ecx, %ecx
    cmovz %rdx, %rax
    jmp *%rax
2:  FINISH
