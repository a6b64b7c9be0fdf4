#include "bbcount/translate/cache.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/translate/debug.h"
#include "bbcount/translate/emit.h"
#include "bbcount/translate/instruction.h"
#include "bbcount/translate/machine.h"
#include "bbcount/translate/watch.h"
#include "support/array.h"
#include "support/map.h"

#define MAX_EXITS ((CODE_START - STUBS_START) / STUB_BYTES)

struct fragment {
    struct entry entry;
    uint32_t code;
    uint32_t incoming;     /* The first exit that is linked to it. */
    uint32_t next_on_page; /* The next fragment that starts on the same page. */
    uint16_t guest_size;
    bool checked;
    bool removed;
};

static struct {
    ARRAY(struct fragment) fragments; /* In the order of their code. */
    ARRAY(struct cache_exit) exits;
    struct map by_entry;
    struct map first_on_page;
    uint32_t end; /* Of the code. */
    size_t fragment_limit;
    struct translation translation;
} cache;

static uint64_t *const branch_table = (uint64_t *)BRANCH_TABLE;

typedef uint32_t __attribute__((aligned(1), may_alias)) unaligned_u32;

static uint8_t *code_at(uint32_t address)
{
    return (uint8_t *)(uint64_t)address;
}

static uint64_t key_of(struct entry entry)
{
    return (union {
               struct entry entry;
               uint64_t key;
           }){entry}
        .key;
}

static uint32_t stub_of(uint32_t exit)
{
    return STUBS_START + exit * STUB_BYTES;
}

static void aim(uint32_t jump_end, uint32_t target)
{
    *(unaligned_u32 *)code_at(jump_end - 4) = target - jump_end;
}

static uint32_t aim_of(uint32_t jump_end)
{
    return jump_end + *(unaligned_u32 *)code_at(jump_end - 4);
}

/* Ends a stub with a jump through a pointer. */
static void write_far_jump(uint32_t address, uint32_t pointer)
{
    *code_at(address) = 0xff; /* jmp [rip + disp32] */
    *code_at(address + 1) = 0x25;
    aim(address + 6, pointer);
}

static void write_stub(uint32_t exit)
{
    uint32_t stub = stub_of(exit);
    *code_at(stub) = 0xc7; /* mov dword [rip + disp32], imm32 */
    *code_at(stub + 1) = 0x05;
    aim(stub + 6, MACHINE_EXIT - 4);
    *(unaligned_u32 *)code_at(stub + 6) = exit;
    write_far_jump(stub + 10, (uint64_t)&MACHINE->leave);
}

/* Every chain of the branch table ends here. */
static void write_miss_stub(void)
{
    uint32_t stub = stub_of(EXIT_NUMBER_MISS);
    write_far_jump(stub, stub + 8);
    *(uint64_t *)code_at(stub + 8) = (uint64_t)machine_miss;
}

static void flush(void)
{
    cache.fragments.count = 1;
    cache.exits.count = EXIT_NUMBER_FIRST;
    cache.end = CODE_START;
    map_free(&cache.by_entry);
    map_free(&cache.first_on_page);
}

struct error *cache_create(void)
{
    size_t size = ENGINE_WINDOW_END - ENGINE_WINDOW_START;
    if (mmap(MACHINE, size, PROT_READ | PROT_WRITE | PROT_EXEC,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != MACHINE)
        return error_from_errno("cannot map the code cache");
    madvise(MACHINE, size, MADV_HUGEPAGE);
    MACHINE->leave = machine_leave;
    write_miss_stub();
    for (size_t i = 0; i < BRANCH_TABLE_ENTRIES; i++)
        branch_table[i] = stub_of(EXIT_NUMBER_MISS);
    ARRAY_RESERVE(&cache.fragments, 1);
    ARRAY_RESERVE(&cache.exits, EXIT_NUMBER_FIRST);
    cache.fragment_limit = debug_cache_limit();
    flush();
    return NULL;
}

const struct cache_exit *cache_exit(uint32_t number)
{
    return &cache.exits.items[number];
}

uint32_t cache_find(struct entry entry)
{
    return map_get(&cache.by_entry, key_of(entry));
}

uint32_t cache_code(uint32_t fragment)
{
    return cache.fragments.items[fragment].code;
}

void cache_link(uint32_t exit, uint32_t fragment)
{
    struct cache_exit *from = &cache.exits.items[exit];
    struct fragment *to = &cache.fragments.items[fragment];
    if (!from->falls_through)
        aim(from->jump_end, to->code);
    from->next_incoming = to->incoming;
    to->incoming = exit;
}

/* The fragment whose code holds the address. */
static const struct fragment *fragment_at(uint32_t code)
{
    size_t low = 1, high = cache.fragments.count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        if (cache.fragments.items[middle].code <= code)
            low = middle;
        else
            high = middle;
    }
    return &cache.fragments.items[low];
}

static uint32_t chain_end_of(const struct fragment *fragment)
{
    return fragment->code + translation_chain_end(fragment->entry.pc);
}

static uint64_t *chain_of(const struct fragment *fragment)
{
    return &branch_table[fragment->entry.pc % BRANCH_TABLE_ENTRIES];
}

static void join_chain(const struct fragment *fragment)
{
    aim(chain_end_of(fragment), *chain_of(fragment));
    *chain_of(fragment) = fragment->code;
}

static void leave_chain(const struct fragment *fragment)
{
    uint32_t next = aim_of(chain_end_of(fragment));
    if (*chain_of(fragment) == fragment->code) {
        *chain_of(fragment) = next;
        return;
    }
    const struct fragment *before = fragment_at(*chain_of(fragment));
    while (aim_of(chain_end_of(before)) != fragment->code)
        before = fragment_at(aim_of(chain_end_of(before)));
    aim(chain_end_of(before), next);
}

void cache_remove(uint32_t fragment)
{
    /* A fragment that falls through into a removed one has no jump to turn away, so it goes too. */
    while (fragment && !cache.fragments.items[fragment].removed) {
        struct fragment *removed = &cache.fragments.items[fragment];
        removed->removed = true;
        map_remove(&cache.by_entry, key_of(removed->entry));
        if (removed->entry.pace == PACE_INDIRECT)
            leave_chain(removed);
        fragment = 0;
        for (uint32_t exit = removed->incoming; exit; exit = cache_exit(exit)->next_incoming) {
            if (cache_exit(exit)->falls_through)
                fragment = cache_exit(exit)->owner;
            else
                aim(cache_exit(exit)->jump_end, stub_of(exit));
        }
    }
}

static void remove_from_page(uint64_t page, uint64_t start, uint64_t end)
{
    uint32_t first = map_get(&cache.first_on_page, page);
    if (!first)
        return;
    for (uint32_t *link = &first; *link;) {
        struct fragment *fragment = &cache.fragments.items[*link];
        uint64_t pc = fragment->entry.pc;
        if (pc < end && pc + fragment->guest_size > start)
            cache_remove(*link);
        if (fragment->removed)
            *link = fragment->next_on_page;
        else
            link = &fragment->next_on_page;
    }
    if (first)
        map_put(&cache.first_on_page, page, first);
    else
        map_remove(&cache.first_on_page, page);
}

void cache_remove_range(uint64_t start, uint64_t end)
{
    uint64_t earliest = start - MIN(start, FETCH_BYTES);
    for (uint64_t page = PAGE_DOWN(earliest); page < end; page += PAGE_BYTES)
        remove_from_page(page, start, end);
}

static bool is_full(void)
{
    return cache.end + FRAGMENT_CODE_BYTES > CODE_END ||
           cache.exits.count + FRAGMENT_EXITS > MAX_EXITS ||
           cache.fragments.count > cache.fragment_limit;
}

static void start_afresh(void)
{
    for (size_t i = 1; i < cache.fragments.count; i++)
        *chain_of(&cache.fragments.items[i]) = stub_of(EXIT_NUMBER_MISS);
    flush();
}

/* Whether the exit's jump is the last code in the cache, or can change places with that jump. */
static bool can_fall_through(uint32_t exit)
{
    const struct cache_exit *from = cache_exit(exit);
    return from->owner == cache.fragments.count - 1 && !from->falls_through &&
           from->jump_end + (from->conditional ? JUMP_BYTES : 0) == cache.end;
}

static void drop_jump(uint32_t exit)
{
    struct cache_exit *from = &cache.exits.items[exit];
    if (from->conditional) {
        struct cache_exit *other = from + 1;
        *code_at(from->jump_end - BRANCH_BYTES + 1) ^= 1; /* The opposite condition. */
        aim(from->jump_end, aim_of(other->jump_end));
        other->jump_end = from->jump_end;
    }
    from->falls_through = true;
}

static uint32_t install(const struct translation *translation)
{
    uint32_t number = cache.fragments.count;
    uint64_t page = PAGE_DOWN((uint64_t)translation->entry.pc);
    memcpy(code_at(translation->address), translation->code, translation->size);
    cache.end = translation->address + translation->size;
    ARRAY_PUSH(&cache.fragments, (struct fragment){
                                     .entry = translation->entry,
                                     .code = translation->address,
                                     .next_on_page = map_get(&cache.first_on_page, page),
                                     .guest_size = translation->guest_size,
                                     .checked = translation->checked,
                                 });
    map_put(&cache.first_on_page, page, number);
    map_put(&cache.by_entry, key_of(translation->entry), number);
    if (translation->entry.pace == PACE_INDIRECT)
        join_chain(&cache.fragments.items[number]);

    for (size_t i = 0; i < translation->exit_count; i++) {
        const struct translated_exit *exit = &translation->exits[i];
        uint32_t jump_end = translation->address + exit->jump_end;
        write_stub(cache.exits.count);
        aim(jump_end, stub_of(cache.exits.count));
        ARRAY_PUSH(&cache.exits, (struct cache_exit){
                                     .to = exit->to,
                                     .jump_end = jump_end,
                                     .owner = number,
                                     .spilled = exit->spilled,
                                     .kind = exit->kind,
                                     .conditional = exit->conditional,
                                 });
    }
    return number;
}

uint32_t cache_add(struct entry entry, uint32_t exit)
{
    if (is_full()) {
        start_afresh();
        exit = EXIT_NUMBER_NONE;
    }
    bool falls_through = exit && can_fall_through(exit);
    struct translation *translation = &cache.translation;
    translation->entry = entry;
    translation->address = cache.end - (falls_through ? JUMP_BYTES : 0);
    translation->checked = false;
    if (!translate(translation))
        return 0;
    if (!watch_code(entry.pc, entry.pc + translation->guest_size)) {
        translation->checked = true;
        if (!translate(translation))
            return 0;
    }
    if (falls_through)
        drop_jump(exit);
    uint32_t fragment = install(translation);
    if (exit)
        cache_link(exit, fragment);
    debug_translation(translation);
    return fragment;
}

struct mark cache_locate(uint32_t code)
{
    const struct fragment *fragment = fragment_at(code);
    struct translation *translation = &cache.translation;
    translation->entry = fragment->entry;
    translation->address = fragment->code;
    translation->checked = fragment->checked;
    ASSERT(translate(translation));
    size_t index = 0;
    while (index + 1 < translation->mark_count &&
           fragment->code + translation->marks[index + 1].offset <= code)
        index++;
    return translation->marks[index];
}
