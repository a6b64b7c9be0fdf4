#include "bbcount/translate/cache.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <x86intrin.h>

#include "bbcount/guest/shadow.h"
#include "bbcount/guest/syscall.h"
#include "bbcount/translate/debug.h"
#include "bbcount/translate/emit.h"
#include "bbcount/translate/links.h"
#include "bbcount/translate/planning.h"
#include "bbcount/translate/run.h"
#include "bbcount/translate/sites.h"
#include "bbcount/translate/watch.h"
#include "support/lasting.h"
#include "support/memory.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

/* From here on, huge pages pay. */
#define MANY_FRAGMENTS 16384
#define FRAGMENTS_TO_DISCARD 1024

static LASTING size_t fragment_limit;
static struct {
    uint64_t translating_cycles;
    struct translation translation;
} cache;

static void start_empty(void)
{
    STORE->cold = (struct region){CODE_START, FIRST_COLD_FRAGMENT};
    STORE->hot = (struct region){HOT_CODE_START, FIRST_HOT_FRAGMENT};
    STORE->exits_end = EXIT_NUMBER_FIRST;
    STORE->cold_built = STORE->hot_built = 0;
}

struct error *cache_create(void)
{
    size_t size = ENGINE_WINDOW_END - ENGINE_WINDOW_START;
    void *window = (void *)ENGINE_WINDOW_START;
    if (mmap(window, size, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != window)
        return errno == EEXIST
                   ? error_new("usample cannot run inside a program that it is recording")
                   : error_from_errno("cannot map the code cache");
    /* Clearing huge pages for the rest would take longer than many a program runs. */
    madvise(window, HUGE_PAGE_BYTES, MADV_HUGEPAGE);
    madvise((void *)HOT_CODE_START, CODE_END - HOT_CODE_START, MADV_HUGEPAGE);
    MACHINE->leave = machine_leave;
    MACHINE->miss = machine_miss;
    MACHINE->stray = machine_stray;
    MACHINE->search = machine_search;
    fragment_limit = debug_setting(DEBUG_CACHE_BLOCKS, SIZE_MAX);
    start_empty();
    links_reset();
    return NULL;
}

void cache_expect(uint64_t fragments)
{
    if (fragments < MANY_FRAGMENTS)
        return;
    /* The stubs, the exits and the records of hot fragments are too seldom used to need them. */
    uint64_t cold_records_end = (uint64_t)fragment_of(FIRST_HOT_FRAGMENT) & -HUGE_PAGE_BYTES;
    KERNEL(madvise, STORE_START, cold_records_end - STORE_START, MADV_HUGEPAGE);
    KERNEL(madvise, CODE_START, ENGINE_WINDOW_END - CODE_START, MADV_HUGEPAGE);
}

void cache_promote(uint32_t fragment)
{
    /* Its payment leaves room for a jump before the point at which it goes on. */
    links_cut_off(fragment);
    fragment_of(fragment)->promoted = true;
}

void cache_remove(uint32_t fragment)
{
    while (fragment && !fragment_of(fragment)->removed) {
        struct fragment *removed = fragment_of(fragment);
        uint32_t *link = bucket_of(removed->spec.entry.pc);
        while (*link != fragment)
            link = &fragment_of(*link)->next_in_bucket;
        *link = removed->next_in_bucket;
        removed->removed = true;
        links_forget_landing(removed);
        fragment = removed->promoted ? 0 : links_cut_off(fragment);
    }
}

static bool is_single(struct entry entry)
{
    return entry.mode >= ENTRY_BLOCK;
}

/* Those that run singly come first, so that a stop need not search the many copies of hot code. */
static uint32_t *place_in_bucket(struct entry entry)
{
    uint32_t *link = bucket_of(entry.pc);
    while (!is_single(entry) && *link && is_single(fragment_of(*link)->spec.entry))
        link = &fragment_of(*link)->next_in_bucket;
    return link;
}

void cache_restore(uint32_t fragment)
{
    struct fragment *restored = fragment_of(fragment);
    uint32_t *bucket = place_in_bucket(restored->spec.entry);
    restored->removed = false;
    restored->next_in_bucket = *bucket;
    *bucket = fragment;
    links_restore(fragment);
}

void cache_remove_range(uint64_t start, uint64_t end)
{
    uint64_t first = (start - MIN(start, FETCH_BYTES)) & -BUCKET_BYTES;
    uint64_t last = MIN(end, first + (uint64_t)BUCKET_COUNT * BUCKET_BYTES);
    for (uint64_t address = first; address < last; address += BUCKET_BYTES) {
        /* A removed fragment keeps its place in the list. */
        for (uint32_t number = *bucket_of(address); number;
             number = fragment_of(number)->next_in_bucket) {
            uint64_t pc = fragment_of(number)->spec.entry.pc;
            if (pc < end && pc + fragment_of(number)->guest_size > start)
                cache_remove(number);
        }
    }
}

void cache_remove_at_breakpoint(uint64_t address)
{
    /* The byte before too, for the fragment that the breakpoint cut short. */
    if (address > 0 && address < USER_SPACE_END)
        cache_remove_range(address - 1, address + 1);
}

static bool is_full(void)
{
    size_t fragments = STORE->cold.fragments_end + STORE->hot.fragments_end - FIRST_HOT_FRAGMENT;
    return STORE->cold.code_end + FRAGMENT_CODE_BYTES > HOT_CODE_START ||
           STORE->hot.code_end + FRAGMENT_CODE_BYTES > CODE_END ||
           STORE->cold.fragments_end == FIRST_HOT_FRAGMENT ||
           STORE->hot.fragments_end == FRAGMENT_LIMIT ||
           STORE->exits_end + FRAGMENT_EXITS > EXIT_LIMIT || fragments > fragment_limit;
}

/* Its links go with all the other code, so they are not turned back. */
static void discard(uint32_t fragment)
{
    fragment_of(fragment)->incoming = 0;
    cache_remove(fragment);
}

void cache_empty(void)
{
    for (uint32_t number = FIRST_COLD_FRAGMENT; number < STORE->cold.fragments_end; number++)
        discard(number);
    for (uint32_t number = FIRST_HOT_FRAGMENT; number < STORE->hot.fragments_end; number++)
        discard(number);
    links_forget_crowding();
    STORE->times_emptied++;
    start_empty();
}

void cache_discard(void)
{
    uint64_t buckets = (uint64_t)STORE->buckets, first_page = PAGE_UP(buckets);
    uint64_t end = buckets + sizeof(STORE->buckets), last_page = PAGE_DOWN(end);
    if (STORE->cold.fragments_end < FRAGMENTS_TO_DISCARD ||
        KERNEL(madvise, first_page, last_page - first_page, MADV_DONTNEED) != 0) {
        cache_empty();
        return;
    }
    for (uint32_t *bucket = STORE->buckets; (uint64_t)bucket < first_page; bucket++)
        *bucket = 0;
    for (uint32_t *bucket = (uint32_t *)last_page; (uint64_t)bucket < end; bucket++)
        *bucket = 0;
    links_reset();
    STORE->times_emptied++;
    start_empty();
}

/* A fork breaks them up, in parent and child. Servers that share memory are such children. */
static void regain_huge_pages(void)
{
    if (!sites_count())
        return;
    KERNEL(madvise, ENGINE_WINDOW_START, HUGE_PAGE_BYTES, MADV_COLLAPSE);
    KERNEL(madvise, CODE_START, CODE_END - CODE_START, MADV_HUGEPAGE);
    KERNEL(madvise, CODE_START, HUGE_PAGE_BYTES, MADV_COLLAPSE);
    KERNEL(madvise, HOT_CODE_START, HUGE_PAGE_BYTES, MADV_COLLAPSE);
}

static void install(uint32_t number, const struct translation *translation, bool inlined)
{
    uint32_t *bucket = place_in_bucket(translation->spec.entry);
    *fragment_of(number) = (struct fragment){
        .spec = translation->spec,
        .next_in_bucket = *bucket,
        .guest_size = translation->guest_size,
        .size = translation->size,
        .debt_left = (int8_t)translation->debt_left,
        .inlined = inlined,
    };
    *bucket = number;
    *region_of(number) = (struct region){translation->spec.address + translation->size, number + 1};
    links_install(number, translation);
    if (number == MANY_FRAGMENTS)
        cache_expect(number);
    if (is_hot(number))
        planning_follow(translation);
    debug_translation(translation);
}

static bool translate_as_planned(struct translation *translation)
{
    struct fragment_spec *spec = &translation->spec;
    translation->is_retraced = false;
    shadow_refresh_code(spec->entry.pc, FETCH_BYTES);
    if (!translate(translation))
        return false;
    if (!watch_code(spec->entry.pc, spec->entry.pc + translation->guest_size)) {
        spec->checked = true;
        spec->instructions = 0;
        if (!translate(translation))
            return false;
    }
    return !planning_revise(translation) || translate(translation);
}

/* Translates a fragment in place of `replaced`, which is cold or 0. */
static uint32_t add(struct entry entry, uint32_t exit, uint32_t replaced, bool inlined)
{
    bool extends = planning_extends_path(exit);
    struct region *region = extends || replaced ? &STORE->hot : &STORE->cold;
    uint32_t number = region->fragments_end;
    if (replaced && !extends)
        planning_start_path();
    bool falls_through =
        exit && region_of(cache_exit(exit)->owner) == region && links_can_fall_through(exit);

    struct translation *translation = &cache.translation;
    translation->spec = planning_spec(entry, number, inlined);
    translation->spec.address = region->code_end - (falls_through ? JUMP_BYTES : 0);
    if (!translate_as_planned(translation))
        return 0;
    cache_remove(replaced);
    if (falls_through)
        links_drop_jump(exit);
    install(number, translation, inlined);
    return number;
}

static bool is_entered_by(uint32_t number, struct entry entry)
{
    return !fragment_of(number)->inlined && is_same_entry(fragment_of(number)->spec.entry, entry);
}

static uint32_t find(struct entry entry)
{
    for (uint32_t number = *bucket_of(entry.pc); number;
         number = fragment_of(number)->next_in_bucket) {
        if (is_entered_by(number, entry))
            return number;
        if (is_single(entry) && !is_single(fragment_of(number)->spec.entry))
            break;
    }
    return 0;
}

uint32_t cache_find(struct entry entry)
{
    return find(entry);
}

void cache_add_as_chosen(const struct fragment_choice *choice, uint32_t exit)
{
    struct region *region = choice->is_hot ? &STORE->hot : &STORE->cold;
    uint32_t number = region->fragments_end;
    bool inlined = choice->is_hot && choice->is_inlined;
    if (is_full() || (inlined ? !exit : find(choice->entry)))
        return;
    struct translation *translation = &cache.translation;
    struct fragment_spec *spec = &translation->spec;
    *spec = planning_spec(choice->entry, number, inlined);
    spec->address = region->code_end - (exit ? JUMP_BYTES : 0);
    spec->direct_debt = choice->is_hot ? choice->direct_debt : 0;
    if (!translate(translation))
        return;
    if (is_split_off(spec, translation->last_kind) &&
        (uint64_t)(choice->entry.pc + (int64_t)choice->predicted) < USER_SPACE_END) {
        spec->predicted = choice->predicted;
        ASSERT(translate(translation));
    }
    if (exit)
        links_drop_jump(exit);
    install(number, translation, inlined);
    if (exit)
        links_connect(exit, number);
}

uint32_t cache_search(uint64_t target)
{
    uint32_t number = is_canonical(target) ? find(chained_entry(target)) : 0;
    return number && !fragment_of(number)->promoted ? entrance_of(fragment_of(number)) : MISS_STUB;
}

static uint32_t follow(struct entry entry, uint32_t exit)
{
    bool extends = planning_extends_path(exit);
    bool inlined = extends && planning_inlines(entry.pc);
    uint32_t number = inlined ? 0 : find(entry);
    if (!number || fragment_of(number)->promoted || (extends && !is_hot(number))) {
        uint64_t began_at = __rdtsc();
        if (planning_starts_afresh() || is_full()) {
            cache_empty();
            regain_huge_pages();
            number = exit = inlined = 0;
        }
        number = add(entry, exit, number, inlined);
        cache.translating_cycles += __rdtsc() - began_at;
        if (!number)
            return 0;
    }
    if (exit)
        links_connect(exit, number);
    return number;
}

uint32_t cache_follow(struct entry entry, uint32_t exit)
{
    uint32_t number = follow(entry, exit);
    return number ? entrance_of(fragment_of(number)) : 0;
}

uint32_t cache_follow_breakpoint(struct entry entry, uint32_t exit)
{
    uint32_t number = exit ? cache_exit(exit)->sequel : 0;
    if (!number || fragment_of(number)->removed || fragment_of(number)->promoted) {
        uint32_t times_emptied = STORE->times_emptied;
        number = follow(entry, EXIT_NUMBER_NONE);
        if (exit && STORE->times_emptied == times_emptied)
            cache_exit(exit)->sequel = number;
    }
    return number ? fragment_of(number)->spec.address : 0;
}

/* False if the guest's code is gone. */
static bool find_mark(uint32_t code, struct mark *mark)
{
    struct translation *translation = &cache.translation;
    translation->spec = fragment_at(code)->spec;
    translation->is_retraced = true;
    *mark = (struct mark){.at = translation->spec.entry};
    if (!translate(translation))
        return false;
    for (size_t index = 0; index < translation->mark_count; index++)
        if (translation->spec.address + translation->marks[index].offset <= code)
            *mark = translation->marks[index];
    return true;
}

struct mark cache_locate(uint32_t code)
{
    struct mark mark;
    ASSERT(find_mark(code, &mark));
    return mark;
}

struct entry cache_locate_running(uint32_t code)
{
    struct mark mark;
    const struct fragment *fragment = fragment_at(code);
    if (!find_mark(code, &mark) || fragment->spec.checked || fragment->removed)
        mark.at.inside_block = false;
    return mark.at;
}

uint64_t run_take_translating_cycles(void)
{
    return TAKE(cache.translating_cycles, 0);
}
