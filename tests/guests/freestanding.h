/* The start and the system calls of a C program that has no C library, and a stack of its own. */
#pragma once

#include <asm/unistd.h>

static inline long system_call(long number, long a, long b, long c, long d, long e)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

#define SYSTEM_CALL_PADDED(number, a, b, c, d, e, ...) \
    system_call(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e))
#define SYSTEM_CALL(name, ...) SYSTEM_CALL_PADDED(__NR_##name, ##__VA_ARGS__, 0, 0, 0, 0, 0)

__asm__(".pushsection .bss\n"
        ".balign 4096\n"
        ".skip 0x10000\n"
        "stack: .skip 4096\n"
        ".popsection\n"
        ".pushsection .text\n"
        ".globl _start\n"
        ".type _start, @function\n"
        "_start:\n"
        "    .cfi_startproc\n"
        "    .cfi_undefined rip\n"
        "    lea stack(%rip), %rsp\n"
        "    call main\n"
        "    mov %eax, %edi\n"
        "    mov $231, %eax\n" /* exit_group */
        "    syscall\n"
        "    .cfi_endproc\n"
        ".size _start, . - _start\n"
        ".popsection");
