/* A block counts once its first instruction is attempted. */
#include "stepped.h"

    START
    call *%rax
