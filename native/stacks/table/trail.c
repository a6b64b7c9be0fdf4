#include "stacks/table/trail.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"

#define WORD_BYTES sizeof(uint64_t)

static union known_pc look_up(struct trail *trail, uint64_t key)
{
    union known_pc pc = {.word = map_get(&trail->known, key)};
    if (!pc.word) {
        pc = trail->learn(trail->context, key);
        map_put(&trail->known, key, pc.word);
    }
    return pc;
}

static uint64_t stack_word(uint64_t address)
{
    uint64_t word;
    memcpy(&word, guest_pointer(address), sizeof(word));
    return word;
}

/* Without a branch, which could not be predicted. */
static uint64_t rbp_of_caller(struct shortcut shortcut, uint64_t end, uint64_t rbp)
{
    uint64_t saved = stack_word(end - MAX(shortcut.rbp_distance, WORD_BYTES));
    return shortcut.rbp_distance ? saved : rbp;
}

/* From this frame outward: the index of the first that no longer leads to the next, or 0. */
static size_t find_change(const struct passed_frame *frames, size_t index, uint64_t rbp)
{
    for (; index > 0; index--) {
        struct shortcut shortcut = frames[index].pc.shortcut;
        uint64_t end = frames[index - 1].rsp;
        if (stack_word(end - WORD_BYTES) != frames[index - 1].key ||
            (shortcut.kind == SHORTCUT_FROM_RBP && rbp + shortcut.offset != end))
            break;
        rbp = rbp_of_caller(shortcut, end, rbp);
    }
    return index;
}

static void replace_inner(struct trail *trail, size_t kept, size_t added)
{
    ARRAY_RESERVE(&trail->frames, kept + added);
    trail->kept = kept;
    trail->frames.count = kept + added;
    for (size_t index = 0; index < added; index++)
        trail->frames.items[kept + index] = trail->inner.items[added - 1 - index];
}

/* Each frame must end above the one before, in the same mapping. That makes the reads safe. */
bool trail_follow(struct trail *trail, const struct registers *registers, size_t depth_limit)
{
    uint64_t generation = space_code_generation();
    if (TAKE(trail->generation, generation) != generation) {
        map_free(&trail->known);
        trail->is_whole = false;
    }
    const struct mapping *mapping = space_find(registers->rsp);
    if (!mapping || !(mapping->protection & PROT_READ) || registers->rip & INNERMOST)
        return false;
    uint64_t rsp = registers->rsp, rbp = registers->rbp, key = registers->rip | INNERMOST;
    uint64_t lowest = mapping->start, highest = mapping->end;
    const struct passed_frame *earlier = trail->frames.items;
    bool is_readable = trail->is_whole && earlier[0].rsp <= highest && rsp - lowest > UINT8_MAX;
    size_t outer = is_readable ? trail->frames.count : 0;
    size_t depth = 0;
    bool is_whole = false;
    while (depth < depth_limit) {
        while (outer && earlier[outer - 1].rsp < rsp)
            outer--;
        if (outer && earlier[outer - 1].rsp == rsp && earlier[outer - 1].key == key &&
            depth + outer <= depth_limit) {
            size_t change = find_change(earlier, outer - 1, rbp);
            is_whole = !change;
            if (is_whole)
                break;
            outer = change;
        }
        union known_pc pc = look_up(trail, key);
        struct shortcut shortcut = pc.shortcut;
        ARRAY_RESERVE(&trail->inner, depth + 1);
        trail->inner.items[depth++] = (struct passed_frame){rsp, key, pc};
        uint64_t end = rsp + shortcut.offset;
        if (__builtin_expect(shortcut.kind != SHORTCUT_FROM_RSP, false)) {
            if (shortcut.kind == SHORTCUT_NONE)
                return false;
            if (shortcut.kind == SHORTCUT_OUTERMOST) {
                outer = 0;
                is_whole = true;
                break;
            }
            end = rbp + shortcut.offset;
        }
        if (end < rsp + WORD_BYTES || end > highest || end - shortcut.rbp_distance < lowest)
            return false;
        rbp = rbp_of_caller(shortcut, end, rbp);
        rsp = end;
        key = stack_word(end - WORD_BYTES);
        if (key & INNERMOST)
            return false;
    }
    trail->is_whole = is_whole;
    replace_inner(trail, is_whole ? outer : 0, depth);
    return true;
}
