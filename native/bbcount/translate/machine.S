/* The way into translated code and out of it: see machine.h. The guest's stack is never touched. */
#include "bbcount/translate/machine.h"

#define FLAG_ALIGNMENT_CHECK 0x40000
#define FLAG_DIRECTION 0x400
#define SAVED_FLAGS 17*8

    .intel_syntax noprefix
    .text

.macro function name
    .globl \name
    .hidden \name
    .type \name, @function
\name:
.endm

/* Applies a macro to each register but rax and its offset in struct registers. */
.macro each_register action
    .set .Lslot, 8
    .irp register, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
    \action \register, .Lslot
    .set .Lslot, .Lslot + 8
    .endr
.endm

.macro load register, slot
    mov \register, [rax + \slot]
.endm

.macro save register, slot
    mov [rax + \slot], \register
.endm

function machine_enter
    .irp register, rbx, rbp, r12, r13, r14, r15
    push \register
    .endr
    mov [MACHINE_ENGINE_STACK], rsp
.Lgo_on:
    mov [MACHINE_TARGET], rdi
    mov rax, [MACHINE_REGISTERS]
    push qword ptr [rax + SAVED_FLAGS]
    popfq
    each_register load
    mov rax, [rax]
    jmp qword ptr [MACHINE_TARGET]
    .size machine_enter, . - machine_enter

function machine_no_landing
    mov rsp, rcx
    .size machine_no_landing, . - machine_no_landing
    /* Falls through. */

function machine_stray
    mov [MACHINE_SPILLS + 11*8], r11
    mov r11, [rsp - 8]
    movzx ecx, r11w
    jmp qword ptr [rcx*8 + BRANCH_TABLE + INDIRECT_DEBT*8]
    .size machine_stray, . - machine_stray

function machine_search
    mov [MACHINE_TARGET], rsp
    mov rsp, [MACHINE_ENGINE_STACK]
    pushfq
    .irp register, rax, rdx, rsi, rdi, r8, r9, r10, r11
    push \register
    .endr
    test dword ptr [rsp + 8*8], FLAG_ALIGNMENT_CHECK | FLAG_DIRECTION
    jz 1f
    push 0
    popfq
1:
    mov rdi, r11
    call cache_search
    mov ecx, eax
    .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rax
    pop \register
    .endr
    popfq
    mov rsp, [MACHINE_TARGET]
    jmp rcx
    .size machine_search, . - machine_search

function machine_miss
    mov [MACHINE_TARGET], r11
    mov r11, [MACHINE_SPILLS + 11*8]
    mov rcx, [MACHINE_SPILLS + 1*8]
    .size machine_miss, . - machine_miss
    /* Falls through. */

function machine_leave
    mov [MACHINE_SPILLS], rax
    mov rax, [MACHINE_REGISTERS]
    each_register save
    mov rcx, [MACHINE_SPILLS]
    mov [rax], rcx
    mov rsp, [MACHINE_ENGINE_STACK]
    pushfq
    pop rcx
    mov [rax + SAVED_FLAGS], rcx
    cld
    test ecx, FLAG_ALIGNMENT_CHECK
    jz 1f
    push 0
    popfq
1:
    push rax /* Aligns the stack. */
    call dispatch_go_on
    pop rcx
    mov edi, eax
    test eax, eax
    jnz .Lgo_on
    .irp register, r15, r14, r13, r12, rbp, rbx
    pop \register
    .endr
    ret
    .size machine_leave, . - machine_leave

    .section .note.GNU-stack, "", @progbits
