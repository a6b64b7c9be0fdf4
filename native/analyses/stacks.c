#include "analyses/stacks.h"

#include <sys/param.h>

#include "analyses/analysis.h"
#include "support/map.h"

/* Keeps a row small, as both ends hold it whole. */
#define NODES_PER_ROW 4096

/* A frame, and the stack that ends with it. */
struct callee {
    uint32_t frame, stack;
};

static struct {
    struct unwinder *unwinder;
    struct walker *walker;
    struct walked_stack walked;
    ARRAY(struct callee) path; /* To the stack that was numbered last, from the outermost. */
    bool has_path_of_walk;     /* That stack is the walker's latest. */
    ARRAY(struct stack_node) nodes;
    ARRAY(struct callee) latest_callees; /* By stack. */
    struct map numbers;                  /* From a caller and a frame to the stack. */
    ARRAY(const char *) problems;
    struct {
        size_t modules, frames, nodes, problems;
    } sent[ANALYSIS_COUNT];
} stacks;

static uint32_t add_node(uint32_t caller, uint32_t frame)
{
    ASSERT(stacks.nodes.count < UINT32_MAX);
    ARRAY_PUSH(&stacks.nodes, (struct stack_node){caller, frame});
    ARRAY_PUSH(&stacks.latest_callees, (struct callee){0});
    return stacks.nodes.count - 1;
}

struct unwinder *stacks_unwinder(void)
{
    if (!stacks.unwinder) {
        stacks.unwinder = unwinder_new();
        stacks.walker = walker_new(stacks.unwinder);
        while (!stack_has_frames(stacks.nodes.count))
            add_node(0, 0);
    }
    return stacks.unwinder;
}

static void note_problem(const struct walked_stack *stack)
{
    if (!stack->python_problem)
        return;
    ARRAY_FOR_EACH(known, &stacks.problems)
        if (*known == stack->python_problem)
            return;
    ARRAY_PUSH(&stacks.problems, stack->python_problem);
}

void stacks_walk(const struct registers *registers, size_t depth_limit, struct walked_stack *stack)
{
    stacks_unwinder();
    walker_walk(stacks.walker, registers, depth_limit, stack);
    note_problem(stack);
    stacks.has_path_of_walk = false;
}

size_t stacks_follow(const struct registers *registers, struct follower *follower)
{
    stacks_unwinder();
    size_t same = follower_update(follower, stacks.walker, registers, &stacks.walked);
    note_problem(&stacks.walked);
    stacks.has_path_of_walk = false;
    return same;
}

/* The new frames of a stack get successive numbers, so most callees need no place in the map. */
static uint32_t find_callee(uint32_t caller, uint32_t frame)
{
    if (stack_has_frames(caller)) {
        if (caller + 1 == stacks.nodes.count)
            return add_node(caller, frame);
        const struct stack_node *next = &stacks.nodes.items[caller + 1];
        if (next->caller == caller && next->frame == frame)
            return caller + 1;
    }
    uint64_t key = (uint64_t)caller << 32 | frame;
    uint32_t stack = map_get(&stacks.numbers, key);
    if (!stack)
        map_put(&stacks.numbers, key, stack = add_node(caller, frame));
    return stack;
}

static struct callee callee_of(uint32_t caller, uint32_t frame)
{
    struct callee callee = stacks.latest_callees.items[caller];
    if (callee.frame != frame || !callee.stack) {
        callee = (struct callee){frame, find_callee(caller, frame)};
        stacks.latest_callees.items[caller] = callee;
    }
    return callee;
}

/* Most of a stack is as it was the last time, and needs no search. So many frames are known to be.
 */
static uint32_t number_from(const struct walked_stack *walked, size_t depth)
{
    size_t count = walked->frames.count;
    const uint32_t *outermost = walked->frames.items + count - 1;
    ARRAY_RESERVE(&stacks.path, count);
    struct callee *path = stacks.path.items;
    if (!depth && stacks.path.count &&
        stacks.nodes.items[path[0].stack].caller == walked->truncation) {
        size_t shared = MIN(count, stacks.path.count);
        while (depth < shared && path[depth].frame == *(outermost - depth))
            depth++;
    }
    uint32_t stack = depth ? path[depth - 1].stack : walked->truncation;
    for (; depth < count; depth++) {
        path[depth] = callee_of(stack, *(outermost - depth));
        stack = path[depth].stack;
    }
    stacks.path.count = count;
    return stack;
}

uint32_t stacks_number(const struct walked_stack *walked)
{
    stacks.has_path_of_walk = false;
    return number_from(walked, 0);
}

uint32_t stacks_take(const struct registers *registers, size_t depth_limit,
                     struct walked_stack *stack)
{
    bool has_path = stacks.has_path_of_walk;
    stacks_walk(registers, depth_limit, stack);
    stacks.has_path_of_walk = true;
    return number_from(stack, has_path ? stack->kept : 0);
}

void stacks_send(void)
{
    __auto_type sent = &stacks.sent[analysis_current()];
    while (sent->modules < unwinder_module_count(stacks_unwinder()))
        SEND_ROW(stack_module, {module_file_of(unwinder_module(stacks.unwinder, ++sent->modules))});
    for (const struct frame *frame; (frame = walker_frame(stacks.walker, sent->frames));
         sent->frames++)
        SEND_ROW(stack_frame, {frame->place, frame->module, frame->delivers_signal, frame->role});
    while (sent->problems < stacks.problems.count)
        SEND_ROW(python_problem, {stacks.problems.items[sent->problems++]});
    for (sent->nodes = sent->nodes ?: TRUNCATION_COUNT; sent->nodes < stacks.nodes.count;) {
        size_t count = MIN(stacks.nodes.count - sent->nodes, NODES_PER_ROW);
        SEND_ROW(stack_nodes, {{stacks.nodes.items + sent->nodes, count}});
        sent->nodes += count;
    }
}
