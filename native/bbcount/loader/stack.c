#include "bbcount/loader/stack.h"

#include <cpuid.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "bbcount/guest/cpu.h"
#include "bbcount/guest/layout.h"

#define PLATFORM "x86_64"
#define RANDOM_BYTES 16
#define AUXV_ENTRIES 21

/* A signal frame is the vector image with its end marker, aligned to 64, below which come the
 * siginfo, the context and the return address, aligned as after a call. */
#define SIGNAL_FRAME_BYTES roundup(sizeof(struct vector_image) + 4 + 63 + 440 + 15 + 8, 16)

struct strings {
    size_t count, size;
};

/* Guest addresses that the auxiliary vector points to. */
struct extras {
    uint64_t filename, platform, random;
};

static struct strings measure(char *const *list)
{
    struct strings strings = {0};
    for (; list[strings.count]; strings.count++)
        strings.size += strlen(list[strings.count]) + 1;
    return strings;
}

static void *at(const struct initial_stack *stack, uint64_t address)
{
    return stack->bytes + (address - stack->pointer);
}

static uint64_t put_string(const struct initial_stack *stack, uint64_t address, const char *text)
{
    size_t size = strlen(text) + 1;
    memcpy(at(stack, address), text, size);
    return address + size;
}

/* Returns the slot after the list's null pointer. */
static uint64_t *put_list(const struct initial_stack *stack, uint64_t *slot, uint64_t address,
                          char *const *list)
{
    for (; *list; list++) {
        *slot++ = address;
        address = put_string(stack, address, *list);
    }
    return slot + 1;
}

/* getauxval gives the C library's own idea of AT_HWCAP. */
static uint64_t hardware_capabilities(void)
{
    unsigned eax, ebx, ecx, edx;
    __cpuid(1, eax, ebx, ecx, edx);
    return edx;
}

static void put_auxv(void *destination, const struct stack_request *request,
                     const struct extras *extras)
{
    const struct image *program = request->program;
    const uint64_t entries[][2] = {
        {AT_SYSINFO_EHDR, request->vdso},
        {AT_MINSIGSTKSZ, SIGNAL_FRAME_BYTES},
        {AT_HWCAP, hardware_capabilities()},
        {AT_PAGESZ, PAGE_BYTES},
        {AT_CLKTCK, getauxval(AT_CLKTCK)},
        {AT_PHDR, request->program_bias + program->headers},
        {AT_PHENT, sizeof(Elf64_Phdr)},
        {AT_PHNUM, program->header_count},
        {AT_BASE, request->loader_bias},
        {AT_FLAGS, 0},
        {AT_ENTRY, request->program_bias + program->entry},
        {AT_UID, getauxval(AT_UID)},
        {AT_EUID, getauxval(AT_EUID)},
        {AT_GID, getauxval(AT_GID)},
        {AT_EGID, getauxval(AT_EGID)},
        {AT_SECURE, getauxval(AT_SECURE)},
        {AT_RANDOM, extras->random},
        {AT_HWCAP2, getauxval(AT_HWCAP2)},
        {AT_EXECFN, extras->filename},
        {AT_PLATFORM, extras->platform},
        {AT_NULL, 0},
    };
    _Static_assert(COUNT_OF(entries) == AUXV_ENTRIES, "the room that was left for them");
    memcpy(destination, entries, sizeof(entries));
}

struct initial_stack stack_build(const struct stack_request *request)
{
    struct strings arguments = measure(request->arguments);
    struct strings environment = measure(request->environment);
    struct extras extras;
    struct initial_stack stack;

    /* From the top down, below a null word. */
    extras.filename = request->top - sizeof(uint64_t) - (strlen(request->filename) + 1);
    stack.environment_end = extras.filename;
    stack.environment = stack.environment_end - environment.size;
    stack.arguments = stack.environment - arguments.size;
    extras.platform = (stack.arguments & -16UL) - sizeof(PLATFORM);
    extras.random = extras.platform - RANDOM_BYTES;
    size_t list_size = (1 + arguments.count + 1 + environment.count + 1) * sizeof(uint64_t);
    size_t auxv_size = AUXV_ENTRIES * sizeof(Elf64_auxv_t);
    stack.pointer = (extras.random - auxv_size - list_size) & -16UL;
    stack.auxv = stack.pointer + list_size;
    stack.auxv_end = stack.auxv + auxv_size;

    stack.bytes = allocate(request->top - stack.pointer);
    uint64_t *slot = at(&stack, stack.pointer);
    *slot++ = arguments.count;
    slot = put_list(&stack, slot, stack.arguments, request->arguments);
    slot = put_list(&stack, slot, stack.environment, request->environment);
    put_auxv(slot, request, &extras);
    /* The engine has no secret of its own to keep from the guest. */
    memcpy(at(&stack, extras.random), (const void *)getauxval(AT_RANDOM), RANDOM_BYTES);
    put_string(&stack, extras.platform, PLATFORM);
    put_string(&stack, extras.filename, request->filename);
    return stack;
}
