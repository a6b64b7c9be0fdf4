#include "bbcount/translate/links.h"

#include <sys/param.h>

#include "bbcount/translate/emit.h"
#include "support/lasting.h"
#include "support/memory.h"

/* Stubs are written ahead in batches: a store near code that has just run is slow. */
#define STUB_BATCH 256
#define LONGEST_CHAIN 8

typedef uint32_t __attribute__((aligned(1), may_alias)) unaligned_u32;
typedef uint64_t __attribute__((aligned(1), may_alias)) unaligned_u64;

static uint64_t *const branch_table = (uint64_t *)BRANCH_TABLE;
static LASTING bool has_crowded_chains;

static uint8_t *code_at(uint32_t address)
{
    return (uint8_t *)(uint64_t)address;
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

static void write_stub(uint32_t exit)
{
    uint32_t stub = stub_of(exit);
    *code_at(stub) = 0xc7; /* mov dword [rip + disp32], imm32 */
    *code_at(stub + 1) = 0x05;
    aim(stub + 6, MACHINE_EXIT - 4);
    *(unaligned_u32 *)code_at(stub + 6) = exit;
    *code_at(stub + 10) = 0xff; /* jmp [rip + disp32] */
    *code_at(stub + 11) = 0x25;
    aim(stub + STUB_BYTES, (uint64_t)(exit == EXIT_NUMBER_MISS     ? &MACHINE->miss
                                      : exit == EXIT_NUMBER_SEARCH ? &MACHINE->search
                                      : exit == EXIT_NUMBER_STRAY  ? &MACHINE->stray
                                                                   : &MACHINE->leave));
}

static void write_stubs_for(uint32_t exits_end)
{
    if (STORE->stubs_end >= exits_end)
        return;
    while (STORE->stubs_end < MIN(exits_end + STUB_BATCH, EXIT_LIMIT))
        write_stub(STORE->stubs_end++);
}

void links_reset(void)
{
    write_stubs_for(EXIT_NUMBER_FIRST);
    for (size_t i = 0; i < BRANCH_TABLE_ENTRIES; i++)
        branch_table[i] = MISS_STUB;
    for (size_t i = 0; i < COUNT_OF(MACHINE->landings); i++)
        MACHINE->landings[i] = (uint64_t)machine_no_landing;
}

void links_forget_crowding(void)
{
    if (TAKE(has_crowded_chains, false))
        links_reset();
}

void links_forget_landing(const struct fragment *fragment)
{
    *landing_slot(fragment->spec.entry.pc + fragment->guest_size) = (uint64_t)machine_no_landing;
}

static uint64_t *chain_of(const struct fragment *fragment)
{
    return &branch_table[(uint16_t)fragment->spec.entry.pc + column_of(fragment->spec.entry)];
}

/* The jump to the next fragment ends at each entrance. 0 stands for the chain's start. */
static uint32_t next_in_chain(const uint64_t *chain, uint32_t entrance)
{
    return entrance ? aim_of(entrance) : *chain;
}

static void set_next_in_chain(uint64_t *chain, uint32_t entrance, uint32_t next)
{
    if (entrance)
        aim(entrance, next);
    else
        *chain = next;
}

/* After the hot fragments that are there already. */
static void join_chain(const struct fragment *fragment)
{
    uint64_t *chain = chain_of(fragment);
    uint32_t entrance = entrance_of(fragment), last_hot = 0, link = *chain, length = 0, hot = 0;
    for (; link >= CODE_START; link = aim_of(link), length++) {
        if (link >= HOT_CODE_START) {
            last_hot = link;
            hot++;
        }
    }
    bool is_crowded = link == SEARCH_STUB || length >= LONGEST_CHAIN;
    if (is_crowded && next_in_chain(chain, last_hot) != SEARCH_STUB) {
        set_next_in_chain(chain, last_hot, SEARCH_STUB);
        has_crowded_chains = true;
    }
    if (is_crowded && (entrance < HOT_CODE_START || hot >= LONGEST_CHAIN))
        return;
    aim(entrance, next_in_chain(chain, last_hot));
    set_next_in_chain(chain, last_hot, entrance);
}

static void leave_chain(const struct fragment *fragment)
{
    uint64_t *chain = chain_of(fragment);
    uint32_t entrance = entrance_of(fragment), before = 0, link = *chain;
    for (; link >= CODE_START && link != entrance; link = aim_of(link))
        before = link;
    if (link == entrance)
        set_next_in_chain(chain, before, aim_of(entrance));
}

void links_install(uint32_t fragment, const struct translation *translation)
{
    uint32_t address = translation->spec.address;
    for (size_t done = 0; done < translation->size; done += sizeof(uint64_t))
        *(unaligned_u64 *)code_at(address + done) =
            *(const unaligned_u64 *)(translation->code + done);
    if (is_chained(translation->spec.entry))
        join_chain(fragment_of(fragment));

    write_stubs_for(STORE->exits_end + translation->exit_count);
    for (size_t i = 0; i < translation->exit_count; i++) {
        const struct translated_exit *exit = &translation->exits[i];
        /* The next fragment to be looked for is likely one of these. */
        __builtin_prefetch(bucket_of(exit->to.pc));
        __builtin_prefetch((const void *)(int64_t)exit->to.pc);
        aim(address + exit->jump_end,
            exit->kind == EXIT_MISS ? MISS_STUB : stub_of(STORE->exits_end));
        *cache_exit(STORE->exits_end++) = (struct cache_exit){
            .to = exit->to,
            .jump_end = address + exit->jump_end,
            .owner = fragment,
            .spilled = exit->spilled,
            .kind = exit->kind,
            .conditional = exit->conditional,
        };
    }
}

void links_restore(uint32_t fragment)
{
    if (is_chained(fragment_of(fragment)->spec.entry))
        join_chain(fragment_of(fragment));
}

void links_connect(uint32_t exit, uint32_t fragment)
{
    struct cache_exit *from = cache_exit(exit);
    struct fragment *to = fragment_of(fragment);
    if (!from->falls_through)
        aim(from->jump_end, to->spec.address);
    from->next_incoming = to->incoming;
    to->incoming = exit;
}

bool links_can_fall_through(uint32_t exit)
{
    const struct cache_exit *from = cache_exit(exit);
    const struct region *region = region_of(from->owner);
    return from->owner == region->fragments_end - 1 &&
           from->jump_end + (from->conditional ? JUMP_BYTES : 0) == region->code_end;
}

void links_drop_jump(uint32_t exit)
{
    struct cache_exit *from = cache_exit(exit);
    if (from->conditional) {
        struct cache_exit *other = from + 1;
        *code_at(from->jump_end - BRANCH_BYTES + 1) ^= 1; /* The opposite condition. */
        aim(from->jump_end, aim_of(other->jump_end));
        other->jump_end = from->jump_end;
    }
    from->falls_through = true;
    fragment_of(from->owner)->size -= JUMP_BYTES;
}

uint32_t links_cut_off(uint32_t fragment)
{
    const struct fragment *cut = fragment_of(fragment);
    uint32_t stuck = 0;
    if (is_chained(cut->spec.entry))
        leave_chain(cut);
    for (uint32_t exit = cut->incoming; exit; exit = cache_exit(exit)->next_incoming) {
        struct cache_exit *from = cache_exit(exit);
        /* A removed fragment's code may have been overwritten with such a jump. */
        if (fragment_of(from->owner)->removed)
            continue;
        if (from->falls_through && cut->size < JUMP_BYTES) {
            stuck = from->owner;
            continue;
        }
        if (from->falls_through) {
            *code_at(cut->spec.address) = 0xe9; /* jmp rel32 */
            from->jump_end = cut->spec.address + JUMP_BYTES;
            from->falls_through = from->conditional = false;
        }
        aim(from->jump_end, stub_of(exit));
    }
    return stuck;
}
