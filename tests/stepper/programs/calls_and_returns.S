/* Returns of every form, also to where no call came from. */
#include "stepped.h"

    START
    ROUNDS
    FILL_REGISTERS
    SET_FLAGS ALL_STATUS_FLAGS
    call plain
    bnd call with_bnd
    call with_rep
    .byte 0x66, 0x66, 0x48 /* the padding of a call to __tls_get_addr */
    call plain
    .byte 0x67 /* addr32, as the linker pads a relaxed call */
    call plain
    push %rax
    push %rbx
    call pops_16
    lea -0x8008(%rsp), %rsp
    call pops_more_than_a_signed_word
    call pops_nothing
    NOTE %rsp

    call 1f
1:  pop %rax
    NOTE %rax

    lea 1f(%rip), %rax
    push %rax
    ret
    ud2
1:  call skips_two_bytes
    ud2
    call returns_to_callers_caller
    lea 1f(%rip), %rax
    call retpoline
    ud2
1:  call returns_by_jump
    NOTE_FLAGS

    mov $40, %ecx
    call recurse
    enter $32, $0
    enter $16, $2
    leave
    leave
    FINISH

plain:
    ret
with_bnd:
    bnd ret
with_rep:
    rep ret
pops_16:
    ret $16
pops_more_than_a_signed_word:
    ret $0x8008
pops_nothing:
    ret $0
skips_two_bytes:
    addq $2, (%rsp)
    ret
returns_to_callers_caller:
    call 1f
    ud2
1:  lea 8(%rsp), %rsp
    ret
retpoline:
    lea 8(%rsp), %rsp
    call 2f
1:  pause
    jmp 1b
2:  mov %rax, (%rsp)
    ret
returns_by_jump:
    pop %rcx
    jmp *%rcx
recurse:
    dec %ecx
    jz 1f
    call recurse
1:  NOTE %rsp
    ret
