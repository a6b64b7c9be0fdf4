/* The vDSO's whole ELF file. */
    .section .rodata
    .globl vdso_image, vdso_image_end
    .hidden vdso_image, vdso_image_end
vdso_image:
    .incbin VDSO_FILE
vdso_image_end:

    .section .note.GNU-stack, "", @progbits
