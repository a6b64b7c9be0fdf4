/* The guest's vDSO. The kernel's own reads the clock from memory that changes by itself, which no
 * log could follow. Here each function is a system call, which the recorder serves in place. */
#include <asm/unistd.h>

.macro function name, number
    .globl __vdso_\name
    .type __vdso_\name, @function
    .balign 16
__vdso_\name:
    .cfi_startproc
    mov $\number, %eax
    syscall
    ret
    .cfi_endproc
    .size __vdso_\name, . - __vdso_\name

    .weak \name
    .set \name, __vdso_\name
.endm

    .text
    function clock_gettime, __NR_clock_gettime
    function clock_getres, __NR_clock_getres
    function gettimeofday, __NR_gettimeofday
    function time, __NR_time
    function getcpu, __NR_getcpu

    .section .note.GNU-stack, "", @progbits
