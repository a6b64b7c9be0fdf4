/* A transfer that faults changes nothing. One to a bad address starts a block there. */
#include "stepped.h"

    START
    HANDLE_FAULTS
    ROUNDS 2
    FILL_REGISTERS
    SET_FLAGS ALL_STATUS_FLAGS
    EXPECT_FAULT jmp *8
    EXPECT_FAULT call *8
    EXPECT_FAULT call *%fs:8

    lea returns(%rip), %rdx
    mov %rdx, data(%rip)
    mov $4096, %esp
    EXPECT_FAULT call returns
    mov $4096, %esp
    EXPECT_FAULT call *%rdx
    mov $4096, %esp
    EXPECT_FAULT call *data(%rip)
    mov $4096, %esp
    EXPECT_FAULT ret
    mov $4096, %esp
    EXPECT_FAULT ret $8

    mov $0, %edx
    EXPECT_FAULT call *%rdx
    EXPECT_FAULT jmp *%rdx
    push $1
    EXPECT_FAULT ret
    push $-4096
    EXPECT_FAULT ret
    EXPECT_FAULT jmp data
    EXPECT_FAULT jc data
    EXPECT_FAULT call data
    FINISH

returns:
    ret
