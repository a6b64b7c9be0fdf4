/* Stores into code take effect at once, and the faults that detect them count nothing. */
#include "stepped.h"

    START
    lea writable(%rip), %rdi
    mov $4096, %esi
    mov $7, %edx /* read, write and execute */
    SYSTEM_CALL __NR_mprotect
    ROUNDS 12
    FILL_REGISTERS
    SET_FLAGS ALL_STATUS_FLAGS
    incl writable + 1(%rip)
    call writable
    NOTE %rax
    call own_block
    NOTE %rax
    call own_branch
    call data_beside_code
    NOTE_FLAGS
    FINISH

    .balign 4096
writable:
    mov $1, %eax
    ret
own_block:
    addl $3, 1f + 1(%rip)
1:  mov $1, %eax
    ret
own_branch: /* The two bytes are in turn a jmp and a mov, so the number of blocks changes. */
    xorb $0xeb ^ 0xb0, 1f(%rip)
1:  mov $0, %al
    ret
data_beside_code:
    incq 1f(%rip)
    ret
1:  .quad 0
    .balign 4096
