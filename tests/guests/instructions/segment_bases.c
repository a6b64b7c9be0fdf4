/* The FS and GS bases are the program's, set by a call or by an instruction. */
#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <sys/auxv.h>

#include "check.h"

static long first[] = {11}, second[] = {22};

int main(void)
{
    long value, base, original;
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, first) == 0);
    __asm__ volatile("mov %%gs:0, %0" : "=r"(value));
    CHECK_EQUAL(value, 11);
    CHECK_FAILS(syscall(SYS_arch_prctl, ARCH_SET_GS, -1L), EPERM);
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_FS, &original) == 0);
    CHECK_EQUAL(original, __builtin_thread_pointer());

    REQUIRE(getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE);
    __asm__ volatile("wrgsbase %0" : : "r"(second));
    CHECK(syscall(SYS_arch_prctl, ARCH_GET_GS, &base) == 0);
    CHECK_EQUAL(base, second);
    long number = SYS_sched_yield;
    __asm__ volatile("wrfsbase %3; syscall; mov %%fs:0, %0; rdfsbase %1; wrfsbase %4"
                     : "=&r"(value), "=&r"(base), "+a"(number)
                     : "r"(second), "r"(original)
                     : "rcx", "r11");
    CHECK_EQUAL(value, 22);
    CHECK_EQUAL(base, second);
}
