#include "bbcount/translate/context.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "bbcount/guest/syscall.h"
#include "bbcount/guest/vectors.h"

/* In CPUID leaf 0xd, subleaf 1: xgetbv can say which components are not in their initial state. */
#define CPUID_XGETBV_IN_USE (1 << 2)
#define MXCSR_EXCEPTION_FLAGS 0x3f
#define FOR_EACH_XMM(instruction) \
    ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr"

static struct {
    uint32_t components;
    bool has_xsave;
    bool tracks_use;
    bool has_fsgsbase;
    uint64_t engine_fs_base;
    struct cpu *loaded; /* Whose state the processor holds; NULL for the engine's. */
} host;

void context_prepare(void)
{
    host.components = vectors_on_host();
    host.has_xsave = host_has_xsave();
    uint32_t features, unused;
    host.tracks_use = host.has_xsave &&
                      __get_cpuid_count(0xd, 1, &features, &unused, &unused, &unused) &&
                      features & CPUID_XGETBV_IN_USE;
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

/* Between calls most code has nothing else in use. Plain moves then do all that xsave and xrstor
 * would, several times as fast. */
static bool only_sse_is_in_use(void)
{
    if (!host.tracks_use)
        return false;
    uint32_t in_use;
    __asm__ volatile("xgetbv" : "=a"(in_use) : "c"(1) : "rdx");
    return !(in_use & host.components & ~VECTORS_SSE);
}

static void load_vectors(const struct vector_image *image)
{
    if (image->present == VECTORS_SSE && only_sse_is_in_use()) {
        __asm__ volatile(FOR_EACH_XMM("movaps 16*\\n(%0), %%xmm\\n")
                         :
                         : "r"(image->xmm)
                         : "memory");
        __asm__ volatile("ldmxcsr %0" : : "m"(image->mxcsr));
    } else if (host.has_xsave) {
        __asm__ volatile("xrstor64 %0" : : "m"(*image), "a"(host.components), "d"(0));
    } else {
        __asm__ volatile("fxrstor64 %0" : : "m"(*image));
    }
}

static void save_vectors(struct vector_image *image)
{
    static const uint32_t engine_mxcsr = MXCSR_DEFAULT;
    if (only_sse_is_in_use()) {
        __asm__ volatile(FOR_EACH_XMM("movaps %%xmm\\n, 16*\\n(%0)")
                         :
                         : "r"(image->xmm)
                         : "memory");
        __asm__ volatile("stmxcsr %0" : "=m"(image->mxcsr));
        image->present = VECTORS_SSE;
    } else if (host.has_xsave) {
        __asm__ volatile("xsave64 %0" : "+m"(*image) : "a"(host.components), "d"(0));
        if (host.components & VECTORS_AVX)
            __asm__ volatile("vzeroupper");
    } else {
        __asm__ volatile("fxsave64 %0" : "+m"(*image));
    }
    if ((image->mxcsr & ~MXCSR_EXCEPTION_FLAGS) != engine_mxcsr)
        __asm__ volatile("ldmxcsr %0" : : "m"(engine_mxcsr));
}

void context_use_guest(struct cpu *cpu)
{
    if (host.loaded)
        return;
    host.loaded = cpu;
    load_vectors(host_image(cpu));
    set_gs_base(cpu->registers.gs_base);
    set_fs_base(cpu->registers.fs_base);
}

void context_use_engine(void)
{
    struct cpu *cpu = host.loaded;
    if (!cpu)
        return;
    host.loaded = NULL;
    if (host.has_fsgsbase) {
        __asm__ volatile("rdfsbase %0" : "=r"(cpu->registers.fs_base));
        __asm__ volatile("rdgsbase %0" : "=r"(cpu->registers.gs_base));
    }
    set_fs_base(host.engine_fs_base);
    save_vectors(host_image(cpu));
}
