#include "bbcount/translate/groups.h"

#include <sys/mman.h>

#define XXH_INLINE_ALL /* Every process would pay for loading the library. */
#include <xxhash.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/translate/cache.h"
#include "support/map.h"

#define FOR_EACH_FRAGMENT(number)                                  \
    for (uint32_t number = next_fragment(FIRST_COLD_FRAGMENT - 1); \
         number < STORE->hot.fragments_end; number = next_fragment(number))

static struct {
    group_list groups;
    uint32_t times_emptied; /* When they were adopted. */
} dormant;

static uint32_t next_fragment(uint32_t number)
{
    return number + 1 == STORE->cold.fragments_end ? FIRST_HOT_FRAGMENT : number + 1;
}

void groups_free(group_list *groups)
{
    ARRAY_FOR_EACH(group, groups)
        ARRAY_FREE(&group->fragments);
    ARRAY_FREE(groups);
}

static group_list *dormant_groups(void)
{
    if (dormant.groups.count && dormant.times_emptied != STORE->times_emptied)
        groups_free(&dormant.groups);
    return &dormant.groups;
}

void groups_adopt(group_list *groups)
{
    FOR_EACH_FRAGMENT(number)
        fragment_of(number)->removed = true;
    dormant.groups = TAKE(*groups, (group_list){0});
    dormant.times_emptied = STORE->times_emptied;
}

bool groups_can_share(const struct mapping *mapping)
{
    return mapping && mapping->blob && (mapping->flags & MAPPING_ELF) &&
           !(mapping->flags & (MAPPING_SHARED | MAPPING_SHADOWED)) &&
           (mapping->protection & (PROT_WRITE | PROT_EXEC)) == PROT_EXEC;
}

/* False if a page cannot be read, as when its file has been cut short. */
static bool hash_pages(const struct fragment_group *group, uint64_t *hash)
{
    uint64_t start = group->source.start, size = group->source.end - start;
    AUTO_FREE bool *is_used = allocate(size / PAGE_BYTES);
    ARRAY_FOR_EACH(number, &group->fragments) {
        const struct fragment *fragment = fragment_of(*number);
        uint64_t first = fragment->spec.entry.pc - start;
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

static bool is_mapped(const struct group_source *source)
{
    const struct mapping *mapping = space_find(source->start);
    return groups_can_share(mapping) && mapping->end >= source->end &&
           (mapping->blob == source->blob || source->blob == GROUP_ANY_BLOB) &&
           mapping->blob_offset + (source->start - mapping->start) == source->blob_offset;
}

/* Each process has breakpoints of its own. */
static void remove_at_breakpoints(uint64_t start, uint64_t end)
{
    MAP_FOR_EACH(breakpoint, translation_breakpoints())
        if (breakpoint->key >= start && breakpoint->key <= end)
            cache_remove_at_breakpoint(breakpoint->key);
}

void groups_wake(uint64_t start, uint64_t end)
{
    ARRAY_FOR_EACH(group, dormant_groups()) {
        const struct group_source *source = &group->source;
        if (!group->fragments.count || source->start < start || source->start >= end ||
            !is_mapped(source))
            continue;
        uint64_t hash;
        if (hash_pages(group, &hash) && hash == source->hash)
            ARRAY_FOR_EACH(number, &group->fragments)
                cache_restore(*number);
        remove_at_breakpoints(source->start, source->end);
        ARRAY_FREE(&group->fragments);
    }
}

size_t groups_count_fragments(void)
{
    size_t count = 0;
    FOR_EACH_FRAGMENT(number)
        count += !fragment_of(number)->removed;
    ARRAY_FOR_EACH(group, dormant_groups())
        count += group->fragments.count;
    return count;
}

static bool holds(const struct group_source *source, const struct fragment *fragment)
{
    uint64_t pc = fragment->spec.entry.pc;
    return pc >= source->start && pc < source->end && fragment->guest_size <= source->end - pc;
}

/* The group that the fragment belongs to, which is added if need be; or NULL. Lasts until the next
 * call, which may pass it as a guess. */
static struct fragment_group *group_of(group_list *groups, const struct fragment *fragment,
                                       struct fragment_group *guess)
{
    if (guess && holds(&guess->source, fragment))
        return guess;
    const struct mapping *mapping = space_find(fragment->spec.entry.pc);
    if (!groups_can_share(mapping))
        return NULL;
    struct group_source source = {mapping->start, mapping->end, mapping->blob, mapping->blob_offset,
                                  0};
    if (!holds(&source, fragment))
        return NULL;
    ARRAY_FOR_EACH(group, groups)
        if (group->source.start == source.start)
            return group;
    ARRAY_PUSH(groups, (struct fragment_group){.source = source});
    return &groups->items[groups->count - 1];
}

/* Whether a fragment that is in use and outside `group`, which may be NULL, jumps to this one. */
static bool is_linked_from_outside(const struct fragment *fragment,
                                   const struct fragment_group *group)
{
    for (uint32_t exit = fragment->incoming; exit; exit = cache_exit(exit)->next_incoming) {
        const struct fragment *owner = fragment_of(cache_exit(exit)->owner);
        if (!owner->removed && !(group && holds(&group->source, owner)))
            return true;
    }
    return false;
}

static void separate(group_list *groups)
{
    struct fragment_group *group = NULL;
    FOR_EACH_FRAGMENT(number) {
        const struct fragment *fragment = fragment_of(number);
        if (fragment->removed)
            continue;
        group = group_of(groups, fragment, group);
        if (fragment->promoted || fragment->spec.sites || is_linked_from_outside(fragment, group))
            cache_remove(number);
    }
}

group_list groups_gather(void)
{
    group_list groups = {0};
    remove_at_breakpoints(0, UINT64_MAX);
    separate(&groups);
    struct fragment_group *latest = NULL;
    FOR_EACH_FRAGMENT(number) {
        if (fragment_of(number)->removed)
            continue;
        latest = group_of(&groups, fragment_of(number), latest);
        if (latest)
            ARRAY_PUSH(&latest->fragments, number);
    }
    ARRAY_FOR_EACH(group, &groups)
        if (!hash_pages(group, &group->source.hash))
            ARRAY_FREE(&group->fragments);

    ARRAY_FOR_EACH(group, dormant_groups()) {
        struct fragment_group copy = {.source = group->source};
        ARRAY_FOR_EACH(number, &group->fragments)
            ARRAY_PUSH(&copy.fragments, *number);
        if (copy.fragments.count)
            ARRAY_PUSH(&groups, copy);
    }
    return groups;
}
