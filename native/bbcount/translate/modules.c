#include "bbcount/translate/modules.h"

#include <sys/mman.h>

#define XXH_INLINE_ALL /* Every process would pay for loading the library. */
#include <xxhash.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/translate/cache.h"

#define FOR_EACH_FRAGMENT(number)                                  \
    for (uint32_t number = next_fragment(FIRST_COLD_FRAGMENT - 1); \
         number < STORE->hot.fragments_end; number = next_fragment(number))

static struct {
    module_list modules;
    uint32_t times_emptied; /* When they were adopted. */
} dormant;

static uint32_t next_fragment(uint32_t number)
{
    return number + 1 == STORE->cold.fragments_end ? FIRST_HOT_FRAGMENT : number + 1;
}

void modules_free(module_list *modules)
{
    ARRAY_FOR_EACH(module, modules)
        ARRAY_FREE(&module->fragments);
    ARRAY_FREE(modules);
}

static module_list *dormant_modules(void)
{
    if (dormant.times_emptied != STORE->times_emptied)
        modules_free(&dormant.modules);
    return &dormant.modules;
}

void modules_adopt(module_list *modules)
{
    FOR_EACH_FRAGMENT(number)
    fragment_of(number)->removed = true;
    dormant.modules = TAKE(*modules, (module_list){0});
    dormant.times_emptied = STORE->times_emptied;
}

static bool is_shareable(const struct mapping *mapping)
{
    return mapping && mapping->blob && (mapping->flags & MAPPING_ELF) &&
           !(mapping->flags & MAPPING_SHARED) &&
           (mapping->protection & (PROT_WRITE | PROT_EXEC)) == PROT_EXEC;
}

/* False if a page cannot be read, as when its file has been cut short. */
static bool hash_pages(const struct module *module, uint64_t *hash)
{
    uint64_t start = module->source.start, size = module->source.end - start;
    AUTO_FREE bool *is_used = allocate(size / PAGE_BYTES);
    ARRAY_FOR_EACH(number, &module->fragments) {
        const struct fragment *fragment = fragment_of(*number);
        uint64_t first = fragment->request.entry.pc - start;
        uint64_t last = first + fragment->guest_size - 1;
        is_used[first / PAGE_BYTES] = is_used[last / PAGE_BYTES] = true;
    }
    *hash = 0;
    uint8_t page[PAGE_BYTES];
    for (uint64_t offset = 0; offset < size; offset += PAGE_BYTES) {
        if (!is_used[offset / PAGE_BYTES])
            continue;
        if (!guest_read(start + offset, page, sizeof(page)))
            return false;
        *hash = XXH3_64bits_withSeed(page, sizeof(page), *hash);
    }
    return true;
}

static bool is_mapped(const struct module_source *source)
{
    const struct mapping *mapping = space_find(source->start);
    return is_shareable(mapping) && mapping->end >= source->end && mapping->blob == source->blob &&
           mapping->blob_offset + (source->start - mapping->start) == source->blob_offset;
}

void modules_wake(uint64_t start, uint64_t end)
{
    ARRAY_FOR_EACH(module, dormant_modules()) {
        const struct module_source *source = &module->source;
        if (!module->fragments.count || source->start < start || source->start >= end ||
            !is_mapped(source))
            continue;
        uint64_t hash;
        if (hash_pages(module, &hash) && hash == source->hash)
            ARRAY_FOR_EACH(number, &module->fragments)
                cache_restore(*number);
        ARRAY_FREE(&module->fragments);
    }
}

size_t modules_count_fragments(void)
{
    size_t count = 0;
    FOR_EACH_FRAGMENT(number)
    count += !fragment_of(number)->removed;
    ARRAY_FOR_EACH(module, dormant_modules())
        count += module->fragments.count;
    return count;
}

static bool holds(const struct module_source *source, const struct fragment *fragment)
{
    uint64_t pc = fragment->request.entry.pc;
    return pc >= source->start && pc < source->end && fragment->guest_size <= source->end - pc;
}

/* The module that the fragment belongs to, which is added if need be; or NULL. Lasts until the next
 * call, which may pass it as a guess. */
static struct module *module_of(module_list *modules, const struct fragment *fragment,
                                struct module *guess)
{
    if (guess && holds(&guess->source, fragment))
        return guess;
    const struct mapping *mapping = space_find(fragment->request.entry.pc);
    if (!is_shareable(mapping))
        return NULL;
    struct module_source source = {mapping->start, mapping->end, mapping->blob,
                                   mapping->blob_offset, 0};
    if (!holds(&source, fragment))
        return NULL;
    ARRAY_FOR_EACH(module, modules)
        if (module->source.start == source.start)
            return module;
    ARRAY_PUSH(modules, (struct module){.source = source});
    return &modules->items[modules->count - 1];
}

/* Whether a fragment that is in use and outside `module`, which may be NULL, jumps to this one. */
static bool is_linked_from_outside(const struct fragment *fragment, const struct module *module)
{
    for (uint32_t exit = fragment->incoming; exit; exit = cache_exit(exit)->next_incoming) {
        const struct fragment *owner = fragment_of(cache_exit(exit)->owner);
        if (!owner->removed && !(module && holds(&module->source, owner)))
            return true;
    }
    return false;
}

static void separate(module_list *modules)
{
    struct module *module = NULL;
    FOR_EACH_FRAGMENT(number)
    {
        const struct fragment *fragment = fragment_of(number);
        if (fragment->removed)
            continue;
        module = module_of(modules, fragment, module);
        if (fragment->ripe || is_linked_from_outside(fragment, module))
            cache_remove(number);
    }
}

module_list modules_gather(void)
{
    module_list modules = {0};
    separate(&modules);
    struct module *latest = NULL;
    FOR_EACH_FRAGMENT(number)
    {
        if (fragment_of(number)->removed)
            continue;
        latest = module_of(&modules, fragment_of(number), latest);
        if (latest)
            ARRAY_PUSH(&latest->fragments, number);
    }
    ARRAY_FOR_EACH(module, &modules)
        if (!hash_pages(module, &module->source.hash))
            ARRAY_FREE(&module->fragments);

    ARRAY_FOR_EACH(module, dormant_modules()) {
        struct module copy = {.source = module->source};
        ARRAY_FOR_EACH(number, &module->fragments)
            ARRAY_PUSH(&copy.fragments, *number);
        if (copy.fragments.count)
            ARRAY_PUSH(&modules, copy);
    }
    return modules;
}
