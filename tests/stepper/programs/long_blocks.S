/* No limit of the translator ends a block: not its length, nor a page's end. */
#include "stepped.h"

    START
    ROUNDS 2
    .rept 700
    lea 1(%r15), %r15
    addq %r15, data(%rip)
    .endr
    jmp 1f

    /* The flags are live through all of this one. */
1:
    .rept 1500
    lea 3(%r15), %r15
    .endr
    NOTE_FLAGS

    /* An instruction across two pages, and then a branch across two. */
    jmp 1f
    .balign 4096
    .skip 4093
1:  movabs $0x1122334455667788, %rax
    jmp 1f
    .balign 4096
    .skip 4094
1:  {disp32} jnc 1f

    /* Long chains of short blocks. */
1:
    .rept 300
    jmp 1f
1:
    .endr
    .rept 300
    jo 2f
    .endr
2:  FINISH
