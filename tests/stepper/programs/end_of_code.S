/* Code that runs off the end of executable memory, between instructions and inside one. */
#include "stepped.h"

    START
    HANDLE_FAULTS
    lea forbidden(%rip), %rdi
    mov $4096, %esi
    mov $0, %edx
    SYSTEM_CALL __NR_mprotect
    ROUNDS 2
    xor %eax, %eax
    EXPECT_FAULT jmp forbidden - 2 /* jnz, not taken */
    EXPECT_FAULT jmp forbidden - 1 /* the first byte of a mov */
    EXPECT_FAULT jmp forbidden - 3 /* mov $0xb875, %ax without its prefix: cut short too */
    EXPECT_FAULT jmp forbidden - 4 /* mov $0xb875, %ax, which ends with the page */
    EXPECT_FAULT jmp forbidden - 7 /* the same, after another instruction */
    FINISH

    .balign 4096
    .skip 4096 - 7
    inc %r15
    .byte 0x66, 0xb8, 0x75, 0xb8
forbidden:
    .skip 4096
