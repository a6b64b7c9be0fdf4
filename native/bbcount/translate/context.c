#include "bbcount/translate/context.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "bbcount/guest/vectors.h"
#include "bbcount/kernel/syscall.h"

static struct {
    uint32_t components;
    bool has_xsave;
    bool has_fsgsbase;
    uint64_t engine_fs_base;
    struct cpu *loaded; /* Whose state the processor holds; NULL for the engine's. */
} host;

void context_prepare(void)
{
    host.components = vectors_on_host();
    host.has_xsave = host_has_xsave();
    host.has_fsgsbase = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE;
    host.engine_fs_base = (uint64_t)__builtin_thread_pointer();
}

static void set_fs_base(uint64_t base)
{
    if (host.has_fsgsbase)
        __asm__ volatile("wrfsbase %0" : : "r"(base) : "memory");
    else
        KERNEL(arch_prctl, ARCH_SET_FS, base);
}

/* The engine does not use GS, so it keeps the guest's value. */
static void set_gs_base(uint64_t base)
{
    static bool ever_set;
    uint64_t present;
    if (host.has_fsgsbase) {
        __asm__ volatile("rdgsbase %0" : "=r"(present));
        if (present != base)
            __asm__ volatile("wrgsbase %0" : : "r"(base));
    } else if (base || ever_set) {
        ever_set = true;
        KERNEL(arch_prctl, ARCH_SET_GS, base);
    }
}

void context_use_guest(struct cpu *cpu)
{
    if (host.loaded)
        return;
    host.loaded = cpu;
    if (host.has_xsave)
        __asm__ volatile("xrstor64 %0" : : "m"(cpu->host_vectors), "a"(host.components), "d"(0));
    else
        __asm__ volatile("fxrstor64 %0" : : "m"(cpu->host_vectors));
    set_gs_base(cpu->registers.gs_base);
    set_fs_base(cpu->registers.fs_base);
}

void context_use_engine(void)
{
    static const uint32_t engine_mxcsr = MXCSR_DEFAULT;
    struct cpu *cpu = host.loaded;
    if (!cpu)
        return;
    host.loaded = NULL;
    if (host.has_fsgsbase) {
        __asm__ volatile("rdfsbase %0" : "=r"(cpu->registers.fs_base));
        __asm__ volatile("rdgsbase %0" : "=r"(cpu->registers.gs_base));
    }
    set_fs_base(host.engine_fs_base);
    if (host.has_xsave)
        __asm__ volatile("xsave64 %0" : "+m"(cpu->host_vectors) : "a"(host.components), "d"(0));
    else
        __asm__ volatile("fxsave64 %0" : "+m"(cpu->host_vectors));
    if (host.components & VECTORS_AVX)
        __asm__ volatile("vzeroupper");
    __asm__ volatile("ldmxcsr %0" : : "m"(engine_mxcsr));
}
