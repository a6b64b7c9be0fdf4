/* What the tests of changing code share. */
#pragma once

#include <setjmp.h>

#include "check.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define READ_EXECUTE (PROT_READ | PROT_EXEC)
#define ALL_ACCESS (PROT_READ | PROT_WRITE | PROT_EXEC)

enum {
    FUNCTION_BYTES = 6
};

static inline void write_code(char *address, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)address)[i] = ((const char *)bytes)[i];
}

/* Writes `mov $value, %eax; ret`. */
static inline void write_function(char *address, int value)
{
    char code[FUNCTION_BYTES] = "\xb8....\xc3";
    memcpy(code + 1, &value, sizeof value);
    write_code(address, code, sizeof code);
}

static __attribute__((noipa, unused)) int call(const char *address, long argument)
{
    return ((int (*)(long))address)(argument);
}

/* Prints the result too, so that a replay has to get it right. */
#define RETURNS(address, expected)         \
    do {                                   \
        int result = call(address, 0);     \
        SAY("%s: %d\n", #address, result); \
        CHECK_EQUAL(result, expected);     \
    } while (0)

struct fault {
    int signal, code;
    char *address, *pc;
};

static sigjmp_buf after_fault;
static struct fault last_fault;

static inline void leave_fault(int number, siginfo_t *info, void *context)
{
    greg_t pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    last_fault = (struct fault){number, info->si_code, info->si_addr, (char *)pc};
    siglongjmp(after_fault, 1);
}

/* Calls the address, which must raise SIGSEGV or SIGBUS. */
static inline struct fault fault_of_call(const char *address)
{
    handle_signal(SIGSEGV, leave_fault, SA_RESETHAND);
    handle_signal(SIGBUS, leave_fault, SA_RESETHAND);
    if (sigsetjmp(after_fault, 1) == 0) {
        call(address, 0);
        CHECK(!"a fault");
    }
    SAY("signal %d, code %d\n", last_fault.signal, last_fault.code);
    return last_fault;
}

/* Gives the name of a template's first byte and, with _end, of the one after its last. */
#define TEMPLATE(name, assembly)            \
    extern const char name[], name##_end[]; \
    __asm__(".pushsection .rodata\n" #name ":\n" assembly "\n" #name "_end:\n.popsection")
#define COPY_TEMPLATE(address, name) write_code(address, name, name##_end - name)
