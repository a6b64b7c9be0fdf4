/* A system call as the guest makes it, and the means to make one without touching errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct syscall {
    uint64_t number;
    uint64_t arguments[6];
};

/* The result of a call that a signal stopped before it had any effect. The guest never sees it:
 * it makes the call again after the handler. */
#define RESULT_RESTART (-512)

static inline bool is_failure(int64_t result)
{
    return result < 0 && result >= -4095;
}

/* Returns the kernel's own result: a failure is a negative error number. */
static inline int64_t kernel_call(const struct syscall *call)
{
    register uint64_t r10 __asm__("r10") = call->arguments[3];
    register uint64_t r8 __asm__("r8") = call->arguments[4];
    register uint64_t r9 __asm__("r9") = call->arguments[5];
    int64_t result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(call->number), "D"(call->arguments[0]), "S"(call->arguments[1]),
                       "d"(call->arguments[2]), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

/* KERNEL(munmap, address, length). Pointers are cast by the caller. */
#define KERNEL(name, ...) kernel_call(&(struct syscall){__NR_##name, {__VA_ARGS__}})
