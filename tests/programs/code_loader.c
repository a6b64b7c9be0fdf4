/* Runs the steps in its arguments, each of which gets code into memory in some way and prints what
 * that code returns:
 *
 *   load LIBRARY     dlopen, and call its `value`
 *   unload           dlclose the latest
 *   call ADDRESS     call what is there, or print "fault"
 *   where            print the address of the latest `value`
 *   patch N          make the latest `value` return N, through mprotect
 *   generate N       call code that returns N, at a fixed address */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdint.h>

#include "check.h"

#define PAGE 4096UL
#define GENERATED_ADDRESS ((void *)0x30000000)

typedef int function(void);

static sigjmp_buf after_fault;

static void on_fault(int signal)
{
    siglongjmp(after_fault, signal);
}

/* Often enough for it to become hot. */
static void call(function *volatile code)
{
    if (sigsetjmp(after_fault, 1)) {
        puts("fault");
        return;
    }
    long sum = 0;
    for (int i = 0; i < 10000; i++)
        sum += code();
    printf("%ld\n", sum / 10000);
}

struct __attribute__((packed)) returning {
    uint8_t mov_eax;
    int32_t value;
    uint8_t ret;
};

static struct returning code_returning(const char *number)
{
    return (struct returning){0xb8, atoi(number), 0xc3};
}

static void patch(void *code, const char *number)
{
    void *page = (void *)((uintptr_t)code & -PAGE);
    REQUIRE(mprotect(page, PAGE, PROT_READ | PROT_WRITE) == 0);
    *(struct returning *)code = code_returning(number);
    REQUIRE(mprotect(page, PAGE, PROT_READ | PROT_EXEC) == 0);
}

int main(int count, char **words)
{
    signal(SIGSEGV, on_fault);
    void *library = NULL, *code = NULL;
    for (int i = 1; i < count; i++) {
        const char *step = words[i];
        if (strcmp(step, "unload") == 0) {
            REQUIRE(dlclose(library) == 0);
            continue;
        }
        if (strcmp(step, "where") == 0) {
            printf("%p\n", code);
            continue;
        }
        const char *argument = words[++i];
        if (strcmp(step, "load") == 0) {
            REQUIRE((library = dlopen(argument, RTLD_NOW)));
            REQUIRE((code = dlsym(library, "value")));
        } else if (strcmp(step, "call") == 0) {
            code = (void *)strtoul(argument, NULL, 0);
        } else if (strcmp(step, "patch") == 0) {
            patch(code, argument);
        } else {
            code = mmap(GENERATED_ADDRESS, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
                        -1, 0);
            patch(code, argument);
        }
        call(code);
    }
    return 0;
}
