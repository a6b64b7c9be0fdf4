#include "stacks/table/walker.h"

#include <sys/param.h>

#include "stacks/python/code.h"
#include "stacks/python/python_stack.h"
#include "stacks/table/trail.h"
#include "support/map.h"

#define SIGNAL_FRAME 0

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
    struct trail trail;
    bool gave_trail; /* The latest walk gave the trail's frames, and no others. */
};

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

static union known_pc learn(void *context, uint64_t key)
{
    struct walker *walker = context;
    struct frame frame;
    struct shortcut shortcut =
        unwinder_shortcut(walker->unwinder, key & ~INNERMOST, !(key & INNERMOST), &frame);
    uint32_t number = shortcut.kind == SHORTCUT_NONE ? UINT32_MAX : number_of(walker, &frame);
    return (union known_pc){{number, shortcut}};
}

struct walker *walker_new(struct unwinder *unwinder)
{
    struct walker *walker = allocate(sizeof(*walker));
    walker->unwinder = unwinder;
    walker->trail.learn = learn;
    walker->trail.context = walker;
    ARRAY_PUSH(&walker->frames, (struct frame){.delivers_signal = true});
    return walker;
}

static bool walk_quickly(struct walker *walker, const struct registers *registers,
                         size_t depth_limit, struct walked_stack *stack)
{
    if (!trail_follow(&walker->trail, registers, depth_limit))
        return false;
    size_t count = stack->frames.count = walker->trail.frames.count;
    const struct passed_frame *passed = walker->trail.frames.items;
    stack->truncation = walker->trail.is_whole ? TRUNCATION_NONE : TRUNCATION_TOO_DEEP;
    ARRAY_RESERVE(&stack->frames, count);
    for (size_t depth = 0; depth < count; depth++)
        stack->frames.items[depth] = passed[count - 1 - depth].pc.frame;
    for (size_t depth = 0; walker->raw.wants_positions && depth < count; depth++) {
        const struct passed_frame *frame = &passed[count - 1 - depth];
        uint64_t address = depth ? frame->key - 1 : frame->key - INNERMOST;
        ARRAY_PUSH(&walker->raw.positions, (struct frame_position){address, frame->rsp});
    }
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
    struct interpreters interpreters = interpreters_loaded();
    walker->raw.wants_positions = interpreters.count;
    walker->raw.positions.count = 0;
    stack->python_problem = NULL;
    stack->was_quick = walk_quickly(walker, registers, depth_limit, stack);
    if (!stack->was_quick)
        walk_slowly(walker, registers, depth_limit, stack);
    if (interpreters.count && stack->frames.count)
        add_python(walker, interpreters, registers, depth_limit, stack);
    bool is_trail = stack->was_quick && !interpreters.count;
    stack->kept = TAKE(walker->gave_trail, is_trail) && is_trail ? walker->trail.kept : 0;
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
