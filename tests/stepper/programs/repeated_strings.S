/* A rep prefix ends no block, whatever its count and direction. */
#include "stepped.h"

.macro STRING count, instruction:vararg
    lea data+256(%rip), %rsi
    lea data+515(%rip), %rdi
    mov $\count, %ecx
    jmp .Lblock\@
.Lblock\@:
    \instruction
    NOTE %rcx
    NOTE %rsi
    NOTE %rdi
.endm

    START
    ROUNDS 2
    FILL_REGISTERS
    mov %rbp, data+260(%rip)
    .irp direction, cld, std
    \direction
    .irp count, 0, 1, 19
    STRING \count, rep stosb
    STRING \count, repne scasb
    STRING \count, repe scasb
    STRING \count, repe cmpsb
    NOTE_FLAGS
    STRING \count, rep movsq
    STRING \count, rep movsb
    STRING \count, repe cmpsw
    STRING \count, rep lodsl
    .endr
    .endr
    cld
    FINISH
