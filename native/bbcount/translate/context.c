#include "bbcount/translate/context.h"

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/syscall.h>

#include "bbcount/guest/syscall.h"
#include "bbcount/guest/vectors.h"
#include "support/lasting.h"
#include "support/memory.h"

/* In CPUID leaf 0xd, subleaf 1: xgetbv can say which components are not in their initial state. */
#define CPUID_XGETBV_IN_USE (1 << 2)
#define MXCSR_EXCEPTION_FLAGS 0x3f
#define LOW_NUMBERS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH_NUMBERS "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define MASK_NUMBERS "0,1,2,3,4,5,6,7"
#define MOVE_EACH(numbers, instruction, area) \
    __asm__ volatile(".irp n, " numbers "\n" instruction "\n.endr" : : "r"(area) : "memory")

static LASTING struct {
    uint32_t components;
    bool has_xsave;
    bool tracks_use;
    /* Between calls most code has only these components in use. Plain moves then do all that xsave
     * and xrstor would, several times as fast. */
    uint32_t movable;
    uint32_t opmask_offset, zmm_upper_offset;
    bool has_fsgsbase;
    uint64_t engine_fs_base;
    uint64_t borrowed_gs_base;
    struct cpu *loaded;    /* Whose state the processor holds; NULL for the engine's. */
    struct cpu *x87_owner; /* Whose x87 it still holds, and the image lacks; or NULL. */
} host;

void context_prepare(void)
{
    host.components = vectors_on_host();
    host.has_xsave = host_has_xsave();
    uint32_t features, unused;
    host.tracks_use = host.has_xsave &&
                      __get_cpuid_count(0xd, 1, &features, &unused, &unused, &unused) &&
                      features & CPUID_XGETBV_IN_USE;
    host.movable = host.tracks_use ? VECTORS_SSE : 0;
    /* The C library's string functions use these where they can. */
    if (host.tracks_use && host.components & VECTORS_OPMASK && __builtin_cpu_supports("avx512bw")) {
        host.movable |= VECTORS_OPMASK | VECTORS_ZMM_UPPER;
        host.opmask_offset = vectors_host_offset(VECTORS_OPMASK);
        host.zmm_upper_offset = vectors_host_offset(VECTORS_ZMM_UPPER);
    }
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
    static LASTING bool ever_set;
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

/* Those that are not in their initial state, or all if the processor cannot tell. */
static uint32_t components_in_use(void)
{
    uint32_t in_use = UINT32_MAX;
    if (host.tracks_use)
        __asm__ volatile("xgetbv" : "=a"(in_use) : "c"(1) : "rdx");
    return in_use & (host.components | VECTORS_X87);
}

static void load_by_moves(const struct cpu *cpu)
{
    static const _Alignas(64) uint8_t zeros[sizeof(host_image(cpu)->zmm_upper)];
    const struct vector_image *image = host_image(cpu);
    if (host.components & VECTORS_AVX)
        __asm__ volatile("vzeroupper");
    MOVE_EACH(LOW_NUMBERS, "movaps 16*\\n(%0), %%xmm\\n", image->xmm);
    __asm__ volatile("ldmxcsr %0" : : "m"(image->mxcsr));
    if (!(host.movable & VECTORS_OPMASK))
        return;
    MOVE_EACH(MASK_NUMBERS, "kmovq 8*\\n(%0), %%k\\n",
              image->present & VECTORS_OPMASK ? cpu->host_vectors + host.opmask_offset : zeros);
    MOVE_EACH(HIGH_NUMBERS, "vmovdqa64 64*(\\n-16)(%0), %%zmm\\n",
              image->present & VECTORS_ZMM_UPPER ? cpu->host_vectors + host.zmm_upper_offset
                                                 : zeros);
}

static void save_by_moves(struct cpu *cpu)
{
    struct vector_image *image = host_image(cpu);
    MOVE_EACH(LOW_NUMBERS, "movaps %%xmm\\n, 16*\\n(%0)", image->xmm);
    __asm__ volatile("stmxcsr %0" : "=m"(image->mxcsr));
    image->present = host.movable;
    if (!(host.movable & VECTORS_OPMASK))
        return;
    MOVE_EACH(MASK_NUMBERS, "kmovq %%k\\n, 8*\\n(%0)", cpu->host_vectors + host.opmask_offset);
    MOVE_EACH(HIGH_NUMBERS, "vmovdqa64 %%zmm\\n, 64*(\\n-16)(%0)",
              cpu->host_vectors + host.zmm_upper_offset);
}

static void load_vectors(const struct cpu *cpu)
{
    const struct vector_image *image = host_image(cpu);
    bool is_movable = image->present & VECTORS_SSE && !(image->present & ~host.movable);
    if (TAKE(host.x87_owner, NULL) || (is_movable && !(components_in_use() & VECTORS_X87)))
        load_by_moves(cpu);
    else if (host.has_xsave)
        __asm__ volatile("xrstor64 %0" : : "m"(*image), "a"(host.components), "d"(0));
    else
        __asm__ volatile("fxrstor64 %0" : : "m"(*image));
}

static void save_vectors(struct cpu *cpu, uint32_t left)
{
    static const uint32_t engine_mxcsr = MXCSR_DEFAULT;
    struct vector_image *image = host_image(cpu);
    if (!(components_in_use() & ~(host.movable | left))) {
        save_by_moves(cpu);
        host.x87_owner = left ? cpu : NULL;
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

void context_borrow_gs(uint64_t base)
{
    host.borrowed_gs_base = base;
}

void context_use_guest(struct cpu *cpu)
{
    if (host.loaded)
        return;
    host.loaded = cpu;
    load_vectors(cpu);
    set_gs_base(host.borrowed_gs_base ?: cpu->registers.gs_base);
    set_fs_base(cpu->registers.fs_base);
}

static inline void use_engine(uint32_t left)
{
    struct cpu *cpu = host.loaded;
    if (!cpu)
        return;
    host.loaded = NULL;
    if (host.has_fsgsbase) {
        __asm__ volatile("rdfsbase %0" : "=r"(cpu->registers.fs_base));
        if (!host.borrowed_gs_base)
            __asm__ volatile("rdgsbase %0" : "=r"(cpu->registers.gs_base));
    }
    set_fs_base(host.engine_fs_base);
    save_vectors(cpu, left);
}

void context_use_engine(void)
{
    use_engine(0);
}

void context_use_engine_without_x87(void)
{
    use_engine(VECTORS_X87);
}

void context_save_x87(void)
{
    struct cpu *cpu = TAKE(host.x87_owner, NULL);
    if (cpu && components_in_use() & VECTORS_X87)
        __asm__ volatile("xsave64 %0" : "+m"(*host_image(cpu)) : "a"(VECTORS_X87), "d"(0));
}

void context_take_x87(void)
{
    context_save_x87();
    if (components_in_use() & VECTORS_X87)
        __asm__ volatile("fninit" : : : "memory");
}
