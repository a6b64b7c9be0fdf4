/* A system call restarted after a handler is a block of one instruction. */
#include "stepped.h"

#define SIGALRM 14
#define SIGIO 29
#define F_SETFL 4
#define F_SETOWN 8
#define F_SETPIPE_SZ 1031
#define O_ASYNC 020000

.macro CONTROL_READER command, value
    mov \value, %edx
    mov reader(%rip), %edi
    mov $\command, %esi
    SYSTEM_CALL __NR_fcntl
.endm

.macro TRANSFER_PAGE number, descriptor
    mov \descriptor(%rip), %edi
    lea stack(%rip), %rsi
    mov $4096, %edx
    SYSTEM_CALL \number
.endm

    START
    HANDLE SIGIO, drain_pipe, SA_RESTART
    HANDLE SIGALRM, drain_pipe, SA_RESTART
    lea reader(%rip), %rdi
    SYSTEM_CALL __NR_pipe
    SYSTEM_CALL __NR_getpid
    CONTROL_READER F_SETOWN, %eax
    CONTROL_READER F_SETPIPE_SZ, $4096
    TRANSFER_PAGE __NR_write, writer
    ROUNDS 1

    /* A write that is about to wait signals the reader, so the interruption cannot come early.
     * The alarm serves kernels that do not. */
    CONTROL_READER F_SETFL, $O_ASYNC
    mov $5, %edi
    SYSTEM_CALL __NR_alarm
    TRANSFER_PAGE __NR_write, writer
    NOTE %rax
    FINISH

drain_pipe:
    CONTROL_READER F_SETFL, $0
    TRANSFER_PAGE __NR_read, reader
    ret

    .data
reader: .long 0
writer: .long 0
