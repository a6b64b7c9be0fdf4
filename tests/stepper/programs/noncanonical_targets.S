/* A transfer to an address that is not canonical faults on the transfer itself. */
#include "stepped.h"

    START
    HANDLE_FAULTS
    ROUNDS 2
    FILL_REGISTERS
    movabs $0x4141414141414141, %rdx
    EXPECT_FAULT jmp *%rdx
    push %rdx
    EXPECT_FAULT ret
    FINISH
