#include "analyses/heap/tracking/state.h"

#include "analyses/stacks.h"

/* A recursion that allocates at every level has stacks whose sizes add up to the square of its
 * depth. So once stacks deeper than this have had so many frames between them, they are cut. */
#define USUAL_DEPTH 1000
#define DEEP_FRAMES_BUDGET 4000000

static struct {
    const struct heap_options *options;
    struct walked_stack walked;
    uint64_t deep_frames;
    unsigned backdating;
    struct allocation overlong;
} heap;

const struct heap_options *heap_options(void)
{
    return heap.options;
}

static uint32_t stack_of(const struct registers *registers)
{
    size_t limit = heap.deep_frames > DEEP_FRAMES_BUDGET ? USUAL_DEPTH : SIZE_MAX;
    uint32_t stack = stacks_take(registers, limit, &heap.walked);
    if (heap.walked.frames.count > USUAL_DEPTH)
        heap.deep_frames += heap.walked.frames.count;
    return stack;
}

struct heap_moment heap_moment(const struct registers *registers)
{
    return (struct heap_moment){
        .time = replay_position().time - heap.backdating,
        .stack = registers ? stack_of(registers) : 0,
        .process = replay_process()->id,
        .tid = replay_running_thread()->tid,
        .truncation = registers ? heap.walked.truncation : TRUNCATION_NONE,
    };
}

void heap_backdate(unsigned blocks)
{
    heap.backdating = blocks;
}

void heap_refuse(const struct allocation *overlong)
{
    heap.overlong = *overlong;
    analysis_stop(NULL);
}

void heap_begin(const struct heap_options *options)
{
    heap.options = options;
}

void heap_send_status(struct heap_status status)
{
    status.overlong = heap.overlong;
    status.cut_depth = heap.deep_frames > DEEP_FRAMES_BUDGET ? USUAL_DEPTH : 0;
    SEND_ROW(heap_status, status);
    stacks_send();
}
