#include "stacks/table/walker.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "stacks/python/code.h"
#include "stacks/python/python_stack.h"
#include "support/map.h"

#define WORD_BYTES sizeof(uint64_t)
#define SIGNAL_FRAME 0
#define CACHE_BITS 13
/* Sets the address of an innermost frame apart from a return address. No code is up there. */
#define INNERMOST (1ULL << 63)

struct known_pc {
    uint64_t key; /* 0 in a free entry, whose shortcut is none. */
    uint32_t frame;
    struct shortcut shortcut;
};

/* A frame of a quick walk. */
struct passed_frame {
    uint64_t rsp;
    struct known_pc pc;
};

typedef ARRAY(struct passed_frame) trail;

struct roles {
    uint32_t numbers[ROLE_COUNT];
};

struct walker {
    struct unwinder *unwinder;
    struct raw_stack raw;
    ARRAY(struct frame) frames;
    ARRAY(struct map) numbers; /* For each module, from a place to its frame. */
    struct python_stack python;
    ARRAY(uint32_t) native;  /* The frames that Python's are put among. */
    ARRAY(uint32_t) modules; /* By Python function. */
    /* For each frame, its number in each role; or 0. */
    ARRAY(struct roles) roles;
    uint64_t generation;
    trail latest, spare; /* The former ends with a frame whose rsp is above all others. */
    struct known_pc cache[1 << CACHE_BITS];
};

struct walker *walker_new(struct unwinder *unwinder)
{
    struct walker *walker = allocate(sizeof(*walker));
    walker->unwinder = unwinder;
    walker->generation = space_code_generation();
    ARRAY_PUSH(&walker->frames, (struct frame){.delivers_signal = true});
    return walker;
}

const struct frame *walker_frame(const struct walker *walker, uint32_t number)
{
    return number < walker->frames.count ? &walker->frames.items[number] : NULL;
}

static uint32_t number_of(struct walker *walker, const struct frame *frame)
{
    if (frame->delivers_signal)
        return SIGNAL_FRAME;
    while (walker->numbers.count <= frame->module)
        ARRAY_PUSH(&walker->numbers, (struct map){0});
    struct map *numbers = &walker->numbers.items[frame->module];
    uint32_t number = map_get(numbers, frame->place);
    if (!number) {
        number = walker->frames.count;
        ARRAY_PUSH(&walker->frames, *frame);
        map_put(numbers, frame->place, number);
    }
    return number;
}

static __attribute__((noinline)) void learn(struct walker *walker, struct known_pc *info,
                                            uint64_t key)
{
    struct frame frame;
    info->key = key;
    info->shortcut =
        unwinder_shortcut(walker->unwinder, key & ~INNERMOST, !(key & INNERMOST), &frame);
    if (info->shortcut.kind != SHORTCUT_NONE)
        info->frame = number_of(walker, &frame);
}

static uint64_t stack_word(uint64_t address)
{
    uint64_t word;
    memcpy(&word, guest_pointer(address), sizeof(word));
    return word;
}

static const struct known_pc *look_up(struct walker *walker, uint64_t key)
{
    struct known_pc *info = &walker->cache[hash_to_index(key, 1 << CACHE_BITS)];
    if (info->key != key)
        learn(walker, info, key);
    return info;
}

/* Each frame must end above the one before, in the same mapping. That makes the reads safe.
 *
 * Most frames are where the latest walk found them. Taking their rules from there lets the processor
 * read all their return addresses at once, where each search would wait for the one before. */
static bool follow_shortcuts(struct walker *walker, const struct registers *registers,
                             size_t depth_limit, trail *passed, enum truncation *truncation)
{
    const struct mapping *mapping = space_find(registers->rsp);
    if (!mapping || !(mapping->protection & PROT_READ) || registers->rip & INNERMOST)
        return false;
    uint64_t rsp = registers->rsp, rbp = registers->rbp, key = registers->rip | INNERMOST;
    uint64_t lowest = mapping->start, highest = mapping->end;
    const struct passed_frame *earlier = walker->latest.items;
    size_t depth = 0;
    for (*truncation = TRUNCATION_TOO_DEEP; depth < depth_limit;) {
        while (earlier->rsp < rsp)
            earlier++;
        const struct known_pc *info = &earlier->pc;
        if (__builtin_expect(info->key == key && earlier->rsp != UINT64_MAX, true))
            earlier++;
        else
            info = look_up(walker, key);
        struct shortcut shortcut = info->shortcut;
        ARRAY_RESERVE(passed, depth + 1);
        passed->items[depth++] = (struct passed_frame){rsp, *info};
        uint64_t end = rsp + shortcut.offset;
        if (__builtin_expect(shortcut.kind != SHORTCUT_FROM_RSP, false)) {
            if (shortcut.kind == SHORTCUT_NONE)
                return false;
            if (shortcut.kind == SHORTCUT_OUTERMOST) {
                *truncation = TRUNCATION_NONE;
                break;
            }
            end = rbp + shortcut.offset;
        }
        if (end < rsp + WORD_BYTES || end > highest || end - shortcut.rbp_distance < lowest)
            return false;
        uint64_t saved = stack_word(end - MAX(shortcut.rbp_distance, WORD_BYTES));
        rbp = shortcut.rbp_distance ? saved : rbp;
        rsp = end;
        key = stack_word(end - WORD_BYTES);
        if (key & INNERMOST)
            return false;
    }
    passed->count = depth;
    return true;
}

static void end_trail(trail *passed)
{
    ARRAY_PUSH(passed, (struct passed_frame){.rsp = UINT64_MAX});
}

static bool walk_quickly(struct walker *walker, const struct registers *registers,
                         size_t depth_limit, struct walked_stack *stack)
{
    if (!follow_shortcuts(walker, registers, depth_limit, &walker->spare, &stack->truncation))
        return false;
    const struct passed_frame *passed = walker->spare.items;
    size_t count = walker->spare.count;
    ARRAY_RESERVE(&stack->frames, count);
    stack->frames.count = count;
    for (size_t depth = 0; depth < count; depth++)
        stack->frames.items[depth] = passed[depth].pc.frame;
    for (size_t depth = 0; walker->raw.wants_positions && depth < count; depth++) {
        uint64_t key = passed[depth].pc.key;
        ARRAY_PUSH(&walker->raw.positions,
                   (struct frame_position){depth ? key - 1 : key - INNERMOST, passed[depth].rsp});
    }
    end_trail(&walker->spare);
    walker->spare = TAKE(walker->latest, walker->spare);
    return true;
}

static void walk_slowly(struct walker *walker, const struct registers *registers,
                        size_t depth_limit, struct walked_stack *stack)
{
    unwind(walker->unwinder, registers, &walker->raw);
    bool is_cut = walker->raw.frames.count > depth_limit;
    stack->truncation = is_cut ? TRUNCATION_TOO_DEEP : walker->raw.truncation;
    stack->frames.count = 0;
    for (size_t depth = 0; depth < walker->raw.frames.count && depth < depth_limit; depth++)
        ARRAY_PUSH(&stack->frames, number_of(walker, &walker->raw.frames.items[depth]));
}

static uint32_t in_role(struct walker *walker, uint32_t number, enum frame_role role)
{
    if (role == ROLE_NONE)
        return number;
    while (walker->roles.count <= number)
        ARRAY_PUSH(&walker->roles, (struct roles){0});
    uint32_t *known = &walker->roles.items[number].numbers[role];
    if (!*known) {
        struct frame frame = walker->frames.items[number];
        frame.role = role;
        *known = walker->frames.count;
        ARRAY_PUSH(&walker->frames, frame);
    }
    return *known;
}

static enum frame_role role_at(const struct python_stack *python, uint64_t address, bool is_holder)
{
    ARRAY_FOR_EACH(interpreter, &python->read) {
        if (!interpreter_holds(*interpreter, address))
            continue;
        bool evaluates =
            (*interpreter)->evaluator ? interpreter_evaluates_at(*interpreter, address) : is_holder;
        return evaluates ? ROLE_EVALUATOR : ROLE_INTERPRETER;
    }
    return ROLE_NONE;
}

static uint32_t number_of_python(struct walker *walker, const struct python_frame *frame)
{
    while (walker->modules.count <= frame->function)
        ARRAY_PUSH(&walker->modules, 0);
    uint32_t *module = &walker->modules.items[frame->function];
    if (!*module)
        *module = unwinder_label(walker->unwinder, python_function(frame->function)->label);
    return number_of(walker, &(struct frame){frame->line, *module, .role = ROLE_PYTHON});
}

static void add_python(struct walker *walker, struct interpreters interpreters,
                       const struct registers *registers, size_t depth_limit,
                       struct walked_stack *stack)
{
    const struct frame_position *positions = walker->raw.positions.items;
    const size_t count = stack->frames.count;
    bool is_cut = stack->truncation == TRUNCATION_TOO_DEEP;
    python_stack_read(interpreters, &(struct native_stack){registers, positions, count, is_cut},
                      &walker->python);
    stack->python_problem = walker->python.problem;

    walker->native.count = 0;
    ARRAY_APPEND(&walker->native, stack->frames.items, count);
    const struct python_frame *next = walker->python.frames.items;
    const struct python_frame *end = next + walker->python.frames.count;
    ARRAY_RESERVE(&stack->frames, count + walker->python.frames.count);
    uint32_t *out = stack->frames.items;
    for (size_t index = 0; index < count; index++) {
        bool is_holder = next < end && next->holder == index;
        for (const struct python_frame *first = next; next < end && next->holder == index;
             next++, out++) {
            bool repeats =
                next > first && next->function == next[-1].function && next->line == next[-1].line;
            *out = repeats ? out[-1] : number_of_python(walker, next);
        }
        *out++ = in_role(walker, walker->native.items[index],
                         role_at(&walker->python, positions[index].address, is_holder));
    }
    while (next < end && !is_cut)
        *out++ = number_of_python(walker, next++);
    size_t depth = out - stack->frames.items;
    stack->frames.count = MIN(depth, depth_limit);
    if (depth > depth_limit)
        stack->truncation = TRUNCATION_TOO_DEEP;
}

void walker_walk(struct walker *walker, const struct registers *registers, size_t depth_limit,
                 struct walked_stack *stack)
{
    if (TAKE(walker->generation, space_code_generation()) != space_code_generation()) {
        memset(walker->cache, 0, sizeof(walker->cache));
        walker->latest.count = 0;
    }
    if (!walker->latest.count)
        end_trail(&walker->latest);
    struct interpreters interpreters = interpreters_loaded();
    walker->raw.wants_positions = interpreters.count;
    walker->raw.positions.count = 0;
    stack->python_problem = NULL;
    stack->was_quick = walk_quickly(walker, registers, depth_limit, stack);
    if (!stack->was_quick)
        walk_slowly(walker, registers, depth_limit, stack);
    if (interpreters.count && stack->frames.count)
        add_python(walker, interpreters, registers, depth_limit, stack);
}

void walker_begin(struct walker *walker, struct walked_stack *stack)
{
    unwind_begin(walker->unwinder, &walker->raw);
    walker->raw.wants_positions = false;
    stack->frames.count = 0;
    stack->python_problem = NULL;
}

bool walker_step(struct walker *walker, struct unwind_cursor *cursor, struct walked_stack *stack)
{
    bool goes_on = unwind_step(walker->unwinder, cursor, &walker->raw);
    stack->truncation = walker->raw.truncation;
    while (stack->frames.count < walker->raw.frames.count)
        ARRAY_PUSH(&stack->frames,
                   number_of(walker, &walker->raw.frames.items[stack->frames.count]));
    return goes_on;
}
