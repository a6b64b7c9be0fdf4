/* bool guest_copy(void *to, const void *from, size_t size)
 * A fault at guest_copy_instruction goes on at guest_copy_failed: see guest_recover. */
    .intel_syntax noprefix
    .text
    .globl guest_copy, guest_copy_instruction, guest_copy_failed
    .hidden guest_copy, guest_copy_instruction, guest_copy_failed
    .type guest_copy, @function
guest_copy:
    .cfi_startproc
    mov rcx, rdx
guest_copy_instruction:
    rep movsb
    mov eax, 1
    ret
guest_copy_failed:
    xor eax, eax
    ret
    .cfi_endproc
    .size guest_copy, . - guest_copy

    .section .note.GNU-stack, "", @progbits
