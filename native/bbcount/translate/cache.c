#include "bbcount/translate/cache.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/translate/debug.h"
#include "bbcount/translate/emit.h"
#include "bbcount/translate/instruction.h"
#include "bbcount/translate/links.h"
#include "bbcount/translate/watch.h"

/* A hot path ends after this many fragments, as it may have strayed into cold code. */
#define LONGEST_PATH 32
/* A loop of fewer blocks is unrolled: each payment must wait for the one before. */
#define SHORTEST_LOOP 4
/* From here on a hot fragment pays if that is cheap, before the next is forced to. */
#define HIGH_DEBT (MAX_DEBT - 3)

static struct {
    uint32_t path_start; /* The first fragment of the latest hot path. */
    size_t fragment_limit;
    struct translation translation;
} cache;

static void start_empty(void)
{
    STORE->cold = (struct region){CODE_START, FIRST_COLD_FRAGMENT};
    STORE->hot = (struct region){HOT_CODE_START, FIRST_HOT_FRAGMENT};
    STORE->exits_end = EXIT_NUMBER_FIRST;
}

struct error *cache_create(void)
{
    size_t size = ENGINE_WINDOW_END - ENGINE_WINDOW_START;
    if (mmap(MACHINE, size, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != MACHINE)
        return error_from_errno("cannot map the code cache");
    madvise(MACHINE, size, MADV_HUGEPAGE);
    MACHINE->leave = machine_leave;
    MACHINE->miss = machine_miss;
    cache.fragment_limit = debug_setting(DEBUG_CACHE_BLOCKS, SIZE_MAX);
    start_empty();
    links_reset();
    return NULL;
}

void cache_ripen(uint32_t fragment)
{
    /* Its payment leaves room for a jump before the point at which it goes on. */
    links_cut_off(fragment);
    fragment_of(fragment)->ripe = true;
}

void cache_remove(uint32_t fragment)
{
    while (fragment && !fragment_of(fragment)->removed) {
        struct fragment *removed = fragment_of(fragment);
        uint32_t *link = bucket_of(removed->request.entry.pc);
        while (*link != fragment)
            link = &fragment_of(*link)->next_in_bucket;
        *link = removed->next_in_bucket;
        removed->removed = true;
        fragment = removed->ripe ? 0 : links_cut_off(fragment);
    }
}

void cache_restore(uint32_t fragment)
{
    struct fragment *restored = fragment_of(fragment);
    uint32_t *bucket = bucket_of(restored->request.entry.pc);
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
            uint64_t pc = fragment_of(number)->request.entry.pc;
            if (pc < end && pc + fragment_of(number)->guest_size > start)
                cache_remove(number);
        }
    }
}

static bool is_full(void)
{
    size_t fragments = STORE->cold.fragments_end + STORE->hot.fragments_end - FIRST_HOT_FRAGMENT;
    return STORE->cold.code_end + FRAGMENT_CODE_BYTES > HOT_CODE_START ||
           STORE->hot.code_end + FRAGMENT_CODE_BYTES > CODE_END ||
           STORE->cold.fragments_end == FIRST_HOT_FRAGMENT ||
           STORE->hot.fragments_end == FRAGMENT_LIMIT ||
           STORE->exits_end + FRAGMENT_EXITS > EXIT_LIMIT || fragments > cache.fragment_limit;
}

static void empty_cache(void)
{
    for (uint32_t number = FIRST_COLD_FRAGMENT; number < STORE->cold.fragments_end; number++)
        cache_remove(number);
    for (uint32_t number = FIRST_HOT_FRAGMENT; number < STORE->hot.fragments_end; number++)
        cache_remove(number);
    STORE->times_emptied++;
    start_empty();
}

static bool extends_hot_path(uint32_t exit)
{
    return exit && is_hot(cache_exit(exit)->owner) && links_can_fall_through(exit) &&
           STORE->hot.fragments_end - cache.path_start < LONGEST_PATH;
}

static const struct fragment *first_hot_fragment(uint64_t pc)
{
    const struct fragment *first = NULL;
    for (uint32_t number = *bucket_of(pc); number; number = fragment_of(number)->next_in_bucket)
        if (is_hot(number) && (uint64_t)fragment_of(number)->request.entry.pc == pc)
            first = fragment_of(number);
    return first;
}

static int debt_for_hot_successor(struct entry entry)
{
    int unpaid = entry.debt + 1;
    const struct fragment *first = first_hot_fragment(entry.pc);
    if (!first)
        return unpaid > HIGH_DEBT ? 0 : unpaid;
    int loop = unpaid - first->debt_left;
    bool unroll = first >= fragment_of(cache.path_start) && loop > 0 && loop < SHORTEST_LOOP &&
                  unpaid <= MAX_DEBT;
    return unroll ? unpaid : first->debt_left;
}

/* Neighbours get different counters. */
static struct request plan(struct entry entry, uint32_t number)
{
    struct request request = {entry, region_of(number)->code_end, .indirect_debt = 1,
                              .counter = number % COLD_COUNTERS};
    if (is_hot(number)) {
        request.counter = COLD_COUNTERS + number % HOT_COUNTERS;
        request.direct_debt = debt_for_hot_successor(entry);
    }
    return request;
}

static void install(uint32_t number, const struct translation *translation)
{
    uint32_t *bucket = bucket_of(translation->request.entry.pc);
    *fragment_of(number) = (struct fragment){
        .request = translation->request,
        .next_in_bucket = *bucket,
        .guest_size = translation->guest_size,
        .size = translation->size,
        .debt_left = (int8_t)translation->debt_left,
    };
    *bucket = number;
    *region_of(number) =
        (struct region){translation->request.address + translation->size, number + 1};
    links_install(number, translation);
    debug_translation(translation);
}

/* Translates a cold fragment, or a hot one in place of `replaced`, which may be 0. */
static uint32_t add(struct entry entry, uint32_t exit, uint32_t replaced)
{
    bool extends = extends_hot_path(exit);
    uint32_t number = (extends || replaced ? STORE->hot : STORE->cold).fragments_end;
    if (is_hot(number) && !extends)
        cache.path_start = number;
    bool falls_through =
        exit && is_hot(cache_exit(exit)->owner) == is_hot(number) && links_can_fall_through(exit);

    struct translation *translation = &cache.translation;
    translation->request = plan(entry, number);
    translation->request.address -= falls_through ? JUMP_BYTES : 0;
    if (!translate(translation))
        return 0;
    if (!watch_code(entry.pc, entry.pc + translation->guest_size)) {
        translation->request.checked = true;
        if (!translate(translation))
            return 0;
    }
    cache_remove(replaced);
    if (falls_through)
        links_drop_jump(exit);
    install(number, translation);
    return number;
}

static uint32_t find(struct entry entry)
{
    uint32_t number = *bucket_of(entry.pc);
    while (number && !is_same_entry(fragment_of(number)->request.entry, entry))
        number = fragment_of(number)->next_in_bucket;
    return number;
}

uint32_t cache_follow(struct entry entry, uint32_t exit)
{
    uint32_t number = find(entry);
    if (!number || fragment_of(number)->ripe || (!is_hot(number) && extends_hot_path(exit))) {
        if (is_full()) {
            empty_cache();
            number = exit = 0;
        }
        number = add(entry, exit, number);
        if (!number)
            return 0;
    }
    if (exit)
        links_connect(exit, number);
    return fragment_of(number)->request.address;
}

struct mark cache_locate(uint32_t code)
{
    struct translation *translation = &cache.translation;
    translation->request = fragment_at(code)->request;
    ASSERT(translate(translation));
    size_t index = 0;
    while (index + 1 < translation->mark_count &&
           translation->request.address + translation->marks[index + 1].offset <= code)
        index++;
    return translation->marks[index];
}
