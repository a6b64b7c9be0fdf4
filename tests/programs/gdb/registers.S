/* Puts known values in registers of each kind, and then crashes in the middle of a block. */
    .globl _start
_start:
    mov $0x1111, %ebx
    mov $0xffff, %r15d
    movq %rbx, %xmm15
    fld1
    fldz
    fldpi
    jmp 1f
1:  cmp %eax, %eax
    mov $8, %ecx
crash:
    mov (%rcx), %rax
