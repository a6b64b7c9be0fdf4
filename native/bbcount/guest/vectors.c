#include "bbcount/guest/vectors.h"

#include <cpuid.h>
#include <string.h>

#include "support/lasting.h"
#include "support/memory.h"

#define X87_CONTROL_DEFAULT 0x37f
#define X87_REGISTER_BYTES 10
#define FIELD_SIZE(field) sizeof(((struct vector_image *)0)->field)
#define COMPONENT(number, field)                                        \
    {                                                                   \
        number, offsetof(struct vector_image, field), FIELD_SIZE(field) \
    }

const struct vector_component extended_components[] = {
    COMPONENT(2, ymm_high),
    COMPONENT(5, opmask),
    COMPONENT(6, zmm_high),
    COMPONENT(7, zmm_upper),
};

struct host_layout {
    uint64_t components;
    bool has_xsave;
    uint32_t offsets[EXTENDED_COMPONENT_COUNT];
};

/* Asked once, as cpuid takes microseconds in a virtual machine. */
static const struct host_layout *host_layout(void)
{
    static LASTING struct host_layout host;
    if (host.components)
        return &host;
    uint32_t eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    host.has_xsave = ecx & bit_OSXSAVE;
    host.components = VECTORS_X87 | VECTORS_SSE;
    if (!host.has_xsave)
        return &host;
    __asm__("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    host.components = eax & VECTORS_ALL;
    for (size_t i = 0; i < EXTENDED_COMPONENT_COUNT; i++) {
        if (!(host.components >> extended_components[i].number & 1))
            continue;
        __cpuid_count(0xd, extended_components[i].number, eax, ebx, ecx, edx);
        ASSERT(ebx + eax <= sizeof(struct vector_image));
        host.offsets[i] = ebx;
    }
    return &host;
}

uint64_t vectors_on_host(void)
{
    return host_layout()->components;
}

bool host_has_xsave(void)
{
    return host_layout()->has_xsave;
}

uint32_t vectors_host_offset(uint64_t component)
{
    size_t index = 0;
    while (1UL << extended_components[index].number != component)
        index++;
    return host_layout()->offsets[index];
}

size_t vectors_size(uint64_t components)
{
    size_t size = offsetof(struct vector_image, ymm_high);
    for (size_t i = 0; i < EXTENDED_COMPONENT_COUNT; i++)
        if (components >> extended_components[i].number & 1)
            size = extended_components[i].offset + extended_components[i].size;
    return size;
}

size_t vectors_in_layout(size_t offset, bool is_packed)
{
    return is_packed && offset > offsetof(struct vector_image, mpx) ? offset - FIELD_SIZE(mpx)
                                                                    : offset;
}

bool host_packs_vectors(void)
{
    return vectors_on_host() & VECTORS_OPMASK &&
           vectors_host_offset(VECTORS_OPMASK) == offsetof(struct vector_image, mpx);
}

void vectors_reset(struct cpu *cpu)
{
    memset(cpu->host_vectors, 0, sizeof(cpu->host_vectors));
    host_image(cpu)->x87_control = X87_CONTROL_DEFAULT;
    host_image(cpu)->mxcsr = MXCSR_DEFAULT;
    host_image(cpu)->present = host_has_xsave() ? VECTORS_SSE : VECTORS_X87 | VECTORS_SSE;
}

static void copy_legacy(struct vector_image *to, const struct vector_image *from,
                        uint64_t components)
{
    static const struct vector_image initial = {.x87_control = X87_CONTROL_DEFAULT};
    if (components & VECTORS_X87) {
        const struct vector_image *x87 = from->present & VECTORS_X87 ? from : &initial;
        to->x87_control = x87->x87_control;
        to->x87_status = x87->x87_status;
        to->x87_tags = x87->x87_tags;
        for (size_t i = 0; i < COUNT_OF(to->x87); i++)
            memcpy(to->x87[i], x87->x87[i], X87_REGISTER_BYTES);
    }
    if (components & VECTORS_SSE)
        memcpy(to->xmm, (from->present & VECTORS_SSE ? from : &initial)->xmm, sizeof(to->xmm));
    if (components & (VECTORS_SSE | VECTORS_AVX))
        to->mxcsr = from->mxcsr;
    to->present |= components & (VECTORS_X87 | VECTORS_SSE);
}

/* Copies a component unless it is absent or all zeros, and says whether it did. A processor that
 * believes the upper halves to be in use runs SSE code slowly. */
static bool copy_extended(uint8_t *to, const uint8_t *from, size_t size, bool present)
{
    if (!present || (from[0] == 0 && memcmp(from, from + 1, size - 1) == 0))
        return false;
    memcpy(to, from, size);
    return true;
}

static bool is_x87_initial(const struct vector_image *image)
{
    static const uint8_t zeros[X87_REGISTER_BYTES];
    for (size_t i = 0; i < COUNT_OF(image->x87); i++)
        if (memcmp(image->x87[i], zeros, sizeof(zeros)) != 0)
            return false;
    return image->x87_control == X87_CONTROL_DEFAULT && !image->x87_status && !image->x87_tags;
}

void vectors_get(const struct cpu *cpu, struct vector_image *image)
{
    const struct host_layout *host = host_layout();
    memset(image, 0, sizeof(*image));
    copy_legacy(image, host_image(cpu), VECTORS_ALL);
    image->mxcsr_mask = MXCSR_MASK;
    for (size_t i = 0; i < EXTENDED_COMPONENT_COUNT; i++) {
        const struct vector_component *component = &extended_components[i];
        uint64_t bit = 1UL << component->number;
        if (copy_extended((uint8_t *)image + component->offset,
                          cpu->host_vectors + host->offsets[i], component->size,
                          host_image(cpu)->present & bit))
            image->present |= bit;
    }
}

bool vectors_set(struct cpu *cpu, const struct vector_image *image, uint64_t components)
{
    const struct host_layout *host = host_layout();
    if (components & (VECTORS_SSE | VECTORS_AVX) && image->mxcsr & ~MXCSR_MASK)
        return false;
    copy_legacy(host_image(cpu), image, components);
    /* An x87 that is not in use makes every later swap cheaper. */
    if (host->has_xsave && is_x87_initial(host_image(cpu)))
        host_image(cpu)->present &= ~VECTORS_X87;
    for (size_t i = 0; i < EXTENDED_COMPONENT_COUNT; i++) {
        const struct vector_component *component = &extended_components[i];
        uint64_t bit = 1UL << component->number;
        if (!(components & host->components & bit))
            continue;
        host_image(cpu)->present &= ~bit;
        if (copy_extended(cpu->host_vectors + host->offsets[i],
                          (const uint8_t *)image + component->offset, component->size,
                          image->present & bit))
            host_image(cpu)->present |= bit;
    }
    return true;
}
