/* A program that walks its own stack finds its own functions, also from a handler. */
// flags: -rdynamic -O0
#include <dlfcn.h>
#include <execinfo.h>

#include "signalling.h"

void print_stack(int number, siginfo_t *info, void *context)
{
    void *addresses[32];
    int count = backtrace(addresses, 32);
    for (int index = 0; index < count; index++) {
        Dl_info place;
        CHECK(dladdr(addresses[index], &place));
        printf("%s %#tx\n", place.dli_sname ?: "?",
               (char *)addresses[index] - (char *)place.dli_fbase);
    }
}

void trap(void)
{
    __asm__ volatile("int3");
}

int main(void)
{
    handle_signal(SIGTRAP, print_stack, 0);
    trap();
}
