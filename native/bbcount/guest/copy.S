/* See copy.h. A fault anywhere before guest_copy_failed goes on there, so none of these moves the
 * stack pointer, and each keeps rbx in r11. */
#include "bbcount/guest/assembly.inc"

.macro function name
    .type \name, @function
label \name
    mov r11, rbx
.endm

.macro succeed
    mov eax, 1
    ret
.endm

    .cfi_startproc
function guest_copy
    mov rcx, rdx
    rep movsb
    succeed

function guest_copy_words
    xor ecx, ecx
1:
    mov rax, [rsi + rcx*8]
    mov [rdi + rcx*8], rax
    inc rcx
    cmp rcx, rdx
    jb 1b
    succeed

function guest_string_size
    xor eax, eax
1:
    inc rax
    cmp byte ptr [rdi + rax - 1], 0
    je 2f
    cmp rax, rsi
    jb 1b
    xor eax, eax
2:
    ret

.macro move_if size, register
    cmp edx, \size
    jne 1f
    mov \register, [rsi]
    mov [rdi], \register
    succeed
1:
.endm

/* For 16 bytes it borrows the guest's xmm0, which a store that faults must give back too. */
function guest_move
    move_if 4, eax
    move_if 8, rax
    move_if 1, al
    move_if 2, ax
    jmp guest_move_vector

function guest_move_vector
    movups [rsp - 16], xmm0
    movups xmm0, [rsi]
    mov edx, 1
label guest_vector_store
    movups [rdi], xmm0
    jmp 2f
label guest_vector_store_failed
    xor edx, edx
2:
    movups xmm0, [rsp - 16]
    mov eax, edx
    ret

.macro exchange_if size, old, new
    cmp edx, \size
    jne 1f
    mov \old, [rsi]
    mov \new, [rcx]
    lock cmpxchg [rdi], \new
    jmp 2f
1:
.endm

function guest_exchange
    exchange_if 4, eax, ecx
    exchange_if 8, rax, rcx
    exchange_if 1, al, cl
    exchange_if 2, ax, cx
    mov rax, [rsi]
    mov rdx, [rsi + 8]
    mov rbx, [rcx]
    mov rcx, [rcx + 8]
    lock cmpxchg16b [rdi]
    mov rbx, r11
2:
    setne al
    movzx eax, al
    inc eax
    ret

label guest_copy_failed
    mov rbx, r11
    xor eax, eax
    ret
    .cfi_endproc

    .section .note.GNU-stack, "", @progbits
