#include "analyses/costs/fast_path.h"

#include "analyses/costs/shortcuts.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(!!(condition), true)
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

struct runner {
    /* The stretch that is about to be left, and the one to stop at: each is a struct
     * stream_stretch if they are given, and else a union progress. */
    const char *at, *stop;
    const struct stream_record *records;
    struct edge **owner; /* Unless they are given: that of `at`. */
    const struct piece_summary *summaries;
    struct shortcuts shortcuts;
    struct shadow_frame *top;
    const struct shadow_frame *last_frame; /* That there is room for. */
    uint64_t charged;                      /* The batch's instructions that have an owner. */
    uint64_t clock_base;
    bool counts, is_timed, are_given; /* Constants. */
};

ALWAYS_INLINE ptrdiff_t stride(const struct runner *runner)
{
    return runner->are_given ? sizeof(struct stream_stretch) : sizeof(union progress);
}

ALWAYS_INLINE void advance(struct runner *runner)
{
    runner->at += stride(runner);
    runner->owner += !runner->are_given;
}

ALWAYS_INLINE struct step step_after(const struct runner *runner)
{
    if (runner->are_given)
        return step_to(&((const struct stream_stretch *)runner->at)[1].first);
    return step_to(&runner->records[((const union progress *)runner->at)->records]);
}

ALWAYS_INLINE uint64_t instructions_up_to(const struct runner *runner, const char *stretch)
{
    return runner->are_given ? ((const struct stream_stretch *)stretch)->instructions
                             : ((const union progress *)stretch)->instructions;
}

ALWAYS_INLINE uint64_t clock_of(const struct runner *runner)
{
    return runner->clock_base + (runner->is_timed ? runner->charged : 0);
}

/* For the instructions up to the end of the stretch. Says how many they were. */
ALWAYS_INLINE uint64_t charge(struct runner *runner, struct edge *edge)
{
    uint64_t end = instructions_up_to(runner, runner->at);
    uint64_t length = end - TAKE(runner->charged, end);
    if (runner->counts)
        edge->own += length;
    if (!runner->are_given)
        *runner->owner = edge;
    return length;
}

/* For a call that lasted just this stretch. */
ALWAYS_INLINE void pass_through(struct runner *runner, struct edge *edge)
{
    uint64_t length = charge(runner, edge);
    edge->calls += runner->counts;
    advance(runner);
    if (!runner->is_timed)
        return;
    ledger_touch(edge);
    if (LIKELY(!edge->callee->outermost_edge))
        edge->outermost[0] += length;
    else if (!ledger_is_open(edge))
        edge->nested += length;
}

ALWAYS_INLINE void push(struct runner *runner, const struct shortcut *shortcut, uint64_t slot,
                        uint32_t caller_scope)
{
    uint64_t clock = clock_of(runner);
    struct edge *edge = shortcut->edge;
    runner->top[1].caller_scope = caller_scope;
    edge->calls += runner->counts;
    runner->top =
        push_frame(runner->top, edge, slot, shortcut->function, shortcut->flags, &clock, 1);
}

ALWAYS_INLINE void pop(struct runner *runner)
{
    uint64_t clock = clock_of(runner);
    runner->top = pop_frame(runner->top, &clock, 1);
}

ALWAYS_INLINE bool is_plain_return(const struct runner *runner, struct step step, uint64_t slot,
                                   uint32_t caller_scope)
{
    return LIKELY(
        returns_to(step, slot, caller_scope, STREAM_BY_PIECE(runner->summaries, step.to)->enters));
}

/* These three advance past the step, or else change nothing and give false. */

ALWAYS_INLINE bool take_return(struct runner *runner, struct step step)
{
    uint64_t slot = runner->top->slot;
    if (!is_plain_return(runner, step, slot, runner->top->caller_scope))
        return false;
    charge(runner, runner->top->edge);
    pop(runner);
    while (UNLIKELY(runner->top->slot == slot))
        pop(runner);
    advance(runner);
    return true;
}

ALWAYS_INLINE bool take_call(struct runner *runner, struct step step)
{
    const struct shadow_frame *top = runner->top;
    const struct shortcut *shortcut = shortcut_find(runner->shortcuts, step.from, step.to);
    if (UNLIKELY(!shortcut))
        shortcut = shortcut_find(runner->shortcuts, shortcut_source(step, top), step.to);
    if (UNLIKELY(!shortcut || !is_plain(step, top) || top == runner->last_frame))
        return false;
    charge(runner, top->edge);
    advance(runner);
    uint64_t slot = step.stack_pointer;
    uint32_t caller_scope = shortcut->caller_scope;
    while (LIKELY(runner->at != runner->stop)) {
        struct step next = step_after(runner);
        if (kind_of(next) == PIECE_RETURN) {
            if (!is_plain_return(runner, next, slot, caller_scope))
                break;
            pass_through(runner, shortcut->edge);
            return true;
        }
        if (!(shortcut->flags & FRAME_STUB) || is_call(next) || next.stack_pointer != slot)
            break;
        const struct shortcut *onward =
            shortcut_find(runner->shortcuts, (uint64_t)shortcut->edge, next.to);
        if (UNLIKELY(!onward))
            break;
        pass_through(runner, shortcut->edge);
        shortcut = onward;
    }
    push(runner, shortcut, slot, caller_scope);
    return true;
}

ALWAYS_INLINE bool take_jump(struct runner *runner, struct step step)
{
    const struct shadow_frame *top = runner->top;
    if (stays_in_scope(runner->summaries, step)) {
        if (!runner->are_given)
            charge(runner, top->edge);
        advance(runner);
        return true;
    }
    const struct shortcut *shortcut =
        shortcut_find(runner->shortcuts, shortcut_source(step, top), step.to);
    if (UNLIKELY(!shortcut || !is_plain(step, top) || top == runner->last_frame ||
                 may_jump_back(top, shortcut)))
        return false;
    charge(runner, top->edge);
    uint32_t caller_scope = top->caller_scope;
    if (UNLIKELY(top->flags & FRAME_STUB))
        pop(runner);
    push(runner, shortcut, step.stack_pointer, caller_scope);
    advance(runner);
    return true;
}

ALWAYS_INLINE ptrdiff_t run(const struct stretches *stretches,
                            const struct piece_summary *summaries, ptrdiff_t index, ptrdiff_t stop,
                            struct runner runner)
{
    const char *first = runner.are_given ? (const void *)stretches->records : stretches->ends;
    runner.at = first + index * stride(&runner);
    runner.stop = first + stop * stride(&runner);
    runner.records = stretches->records;
    runner.owner = runner.are_given ? NULL : stretches->owners + index;
    runner.summaries = summaries;
    runner.shortcuts = shortcuts;
    runner.top = call_stacks.running->top;
    runner.last_frame = call_stacks.running->limit - 1;
    runner.charged = instructions_up_to(&runner, runner.at - stride(&runner));
    runner.clock_base = ledger.clock[0] - (runner.is_timed ? runner.charged : 0);
    while (runner.at != runner.stop) {
        struct step step = step_after(&runner);
        if (!(kind_of(step) == PIECE_RETURN ? take_return(&runner, step)
              : is_call(step)               ? take_call(&runner, step)
                                            : take_jump(&runner, step)))
            break;
    }
    index = (runner.at - first) / stride(&runner);
    if (runner.are_given) { /* The last few may have stayed in their scope. */
        runner.at -= stride(&runner);
        charge(&runner, runner.top->edge);
    }
    ledger.clock[0] = clock_of(&runner);
    call_stacks.running->top = runner.top;
    return index;
}

/* Each is a function of its own, which has all the registers to itself. */
#define RUNNER(name, ...)                                                                  \
    static __attribute__((noinline)) ptrdiff_t name(const struct stretches *stretches,     \
                                                    const struct piece_summary *summaries, \
                                                    ptrdiff_t index, ptrdiff_t stop)       \
    {                                                                                      \
        return run(stretches, summaries, index, stop, (struct runner){__VA_ARGS__});       \
    }

RUNNER(run_given, .counts = true, .is_timed = true, .are_given = true)
RUNNER(run_cut, .counts = true, .is_timed = true)
RUNNER(run_untimed, .counts = call_stacks.is_selected, .are_given = !stretches->ends)

ptrdiff_t fast_path_run(const struct stretches *stretches, const struct piece_summary *summaries,
                        ptrdiff_t index, ptrdiff_t stop, bool is_timed)
{
    if (!call_stacks.is_selected || !is_timed)
        return run_untimed(stretches, summaries, index, stop);
    return (stretches->ends ? run_cut : run_given)(stretches, summaries, index, stop);
}
