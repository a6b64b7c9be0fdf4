/* Every jcc, short and near, forward and backward, taken and not. */
#include "stepped.h"

.macro EVERY_CONDITION
    .irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
    j\condition 1f
    lea 1(%r15), %r15
1:  {disp32} j\condition 2f
    lea 2(%r15), %r15
    jmp 2f
3:  NOTE %r15
    jmp 4f
2:  j\condition 3b
4:  NOTE_FLAGS
    .endr
.endm

    START
    ROUNDS 2
    .irp flags, 0, ALL_STATUS_FLAGS, 0x801, 0xc4
    SET_FLAGS \flags
    call conditions
    .endr
    .byte 0x3e /* hint: taken */
    jz 1f
1:  .byte 0x2e /* hint: not taken */
    jnz 1f
1:  bnd jz 1f
1:  jmp 1f
1:  {disp32} jmp 1f
1:  FINISH

conditions:
    EVERY_CONDITION
    ret
