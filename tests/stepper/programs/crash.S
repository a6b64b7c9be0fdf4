/* A fault that nothing handles ends the program in the block that it cuts short. */
#include "stepped.h"

    START
    mov $3, %ecx
1:  loop 1b
    inc %rax
    mov %rax, 8
    jmp 1b
