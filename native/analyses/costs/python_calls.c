#include "analyses/costs/python_calls.h"

#include "analyses/analysis.h"
#include "analyses/costs/guesses.h"
#include "analyses/costs/python_sites.h"
#include "analyses/costs/watched_calls.h"
#include "stacks/python/code.h"
#include "stacks/python/links.h"
#include "stacks/python/peek.h"
#include "stacks/python/python_stack.h"

/* A check is due after so many without a glimpse. */
#define LEAST_CHECKED_RECORDS 4096
/* Ends a chain that leads back to itself. */
#define MOST_FRAMES (1 << 24)

struct python_row {
    struct level level;
    struct code_place home; /* Its first line. */
};

/* The evaluator's frame on the running stack, with the Python frames above it. */
struct evaluation {
    struct interpreter *interpreter;
    size_t depth; /* Of the last of them. */
    uint64_t slot, stack_pointer;
};

static struct {
    bool is_wanted, watches_calls;
    bool needs_stops;    /* Glimpses do not suffice. */
    uint32_t evaluator;  /* Its function. */
    uint64_t frame_size; /* Its own, once it has been seen. */
    ARRAY(struct interpreter *) followed;
    ARRAY(const char *) problems;
    ARRAY(struct python_row) rows; /* By function. */
    struct map frames;             /* By tag, for watched calls. */
    struct python_stack adopted;
    ARRAY(struct python_call) entered; /* From the innermost outward. */
    ARRAY(struct shadow_frame) lifted;
    uint64_t missed;
} python;

static struct python_row row_of(uint32_t number)
{
    while (python.rows.count <= number)
        ARRAY_PUSH(&python.rows, (struct python_row){0});
    struct python_row *row = &python.rows.items[number];
    if (!row->level.account) {
        const struct python_function *function = python_function(number);
        row->home.offset = function->first_line;
        row->level =
            scopes_of_label(function->label, row->home.offset, &row->home.module)->levels[0];
    }
    return *row;
}

static bool stands_for(const struct shadow_frame *shadow, struct python_call call)
{
    return shadow->flags & FRAME_PYTHON && shadow->python_frame == call.tag &&
           shadow->edge->callee == row_of(call.function).level.account;
}

static void push(struct python_call call, bool is_call)
{
    struct call_stack *stack = call_stacks.running;
    const struct shadow_frame caller = *stack->top;
    struct python_row row = row_of(call.function);
    struct edge_ends ends = {.destination = row.home};
    call_stack_push(stack, ledger_edge(caller.edge->callee, row.level.account, ends), caller.slot,
                    caller.function, row.level.marks | FRAME_PYTHON | MARK_EVALUATOR, is_call);
    stack->top->caller_scope = caller.caller_scope;
    stack->top->python_frame = call.tag;
}

/* The code that is running is the evaluator's, or that of a function that it called. All nameless
 * generated code is one function. */
static bool find_evaluation(uint32_t evaluator, struct evaluation *out)
{
    const struct call_stack *stack = call_stacks.running;
    const struct shadow_frame *frame = stack->top;
    while (frame > stack->frames &&
           (frame->flags & FRAME_INLINED ||
            (frame->function != evaluator &&
             (frame->slot == stack->top->slot || frame->function == stack->top->function))))
        frame--;
    out->depth = frame - stack->frames;
    out->slot = frame->slot;
    return frame->function == evaluator;
}

static bool holds(const struct evaluation *evaluation, uint64_t anchor)
{
    return anchor >= evaluation->stack_pointer && anchor < evaluation->slot;
}

/* That of a frame which is still on the shadow stack need not be read again. */
static const struct python_code *code_of(struct interpreter *interpreter,
                                         const struct shadow_frame *last, uint64_t frame,
                                         uint64_t address)
{
    if (last->flags & FRAME_PYTHON && last->python_frame != tag_of(frame))
        last--;
    const struct python_code *code =
        last->flags & FRAME_PYTHON && last->python_frame == tag_of(frame)
            ? python_code_last_at(address)
            : NULL;
    return code && stands_for(last, (struct python_call){tag_of(frame), code->function})
               ? code
               : python_code_at(interpreter, address);
}

/* That of the call, if it is one of the last two Python frames; or else 0. */
static size_t depth_near_top(const struct evaluation *evaluation, struct python_call call)
{
    const struct shadow_frame *last = &call_stacks.running->frames[evaluation->depth];
    if (stands_for(last, call))
        return evaluation->depth;
    return last->flags & FRAME_PYTHON && stands_for(last - 1, call) ? evaluation->depth - 1 : 0;
}

/* With all of the evaluation's frames entered: takes back those that the shadow stack has. */
static size_t depth_in_common(const struct evaluation *evaluation)
{
    const struct shadow_frame *shadows = call_stacks.running->frames;
    size_t depth = evaluation->depth;
    while (shadows[depth].flags & FRAME_PYTHON)
        depth--;
    for (; depth < evaluation->depth && python.entered.count; depth++, python.entered.count--)
        if (!stands_for(&shadows[depth + 1], python.entered.items[python.entered.count - 1]))
            break;
    return depth;
}

/* Collects the frames that the shadow stack lacks, up to `most`, and gives the depth to which it is
 * right; or 0 if the thread state is not this evaluation's. */
static size_t compare(const struct evaluation *evaluation, uint64_t state, size_t most)
{
    const struct python_layout *layout = &evaluation->interpreter->layout;
    const struct shadow_frame *shadows = call_stacks.running->frames;
    uint64_t frame = peek_word(state + layout->thread.current), end = 0;
    if (layout->has_c_frames) {
        if (!holds(evaluation, frame))
            return 0;
        end = peek_word(peek_word(frame + layout->c_frame.previous) + layout->c_frame.current);
        frame = peek_word(frame + layout->c_frame.current);
    }
    python.entered.count = 0;
    struct frame_link link;
    for (size_t steps = 0; !layout->has_c_frames || frame != end; frame = link.previous) {
        if (++steps > MOST_FRAMES || !python_read_link(evaluation->interpreter, frame, &link))
            return 0;
        if (link.owner == OWNED_BY_EVALUATOR) {
            if (!holds(evaluation, frame))
                return 0;
            break;
        }
        const struct shadow_frame *last = &shadows[evaluation->depth];
        const struct python_code *code = code_of(evaluation->interpreter, last, frame, link.code);
        if (!code || !counts_as_call(code, &link))
            continue;
        struct python_call call = {tag_of(frame), code->function};
        size_t depth = depth_near_top(evaluation, call);
        if (depth || python.entered.count == most)
            return depth;
        ARRAY_PUSH(&python.entered, call);
        if (python.watches_calls)
            map_put(&python.frames, call.tag, frame);
    }
    return depth_in_common(evaluation);
}

static size_t compare_with_each_state(const struct evaluation *evaluation, size_t most)
{
    struct interpreter *interpreter = evaluation->interpreter;
    const struct python_layout *layout = &interpreter->layout;
    uint64_t id = replay_running_thread()->cpu.registers.fs_base;
    for (struct thread_cursor thread = {0}; python_next_thread(interpreter, &thread);) {
        if (!layout->has_c_frames && peek_word(thread.state + layout->thread.id) != id)
            continue;
        size_t depth = compare(evaluation, thread.state, most);
        if (!depth)
            continue;
        python.frame_size = evaluation->slot - evaluation->stack_pointer;
        if (layout->has_c_frames)
            python_sites_note_c_frame(interpreter, peek_word(thread.state + layout->thread.current),
                                      evaluation->stack_pointer, evaluation->slot);
        return depth;
    }
    return 0;
}

static void enter(struct interpreter *interpreter, struct python_call call)
{
    push(call, true);
    struct frame_link link;
    uint64_t frame =
        call_stacks.running->top->flags & MARK_WATCHED ? map_get(&python.frames, call.tag) : 0;
    if (!frame || !python_read_link(interpreter, frame, &link))
        return;
    const struct python_code *code = python_code_at(interpreter, link.code);
    watched_calls_start_python(frame + interpreter->layout.frame.instruction,
                               python_code_shown_from(code, link.instruction));
}

/* What the evaluator has called stays above the Python frames. Inlined frames come back by
 * themselves. */
static void change(const struct evaluation *evaluation, size_t kept_depth)
{
    struct call_stack *stack = call_stacks.running;
    python.lifted.count = 0;
    while (stack->top > stack->frames + kept_depth) {
        if (stack->top > stack->frames + evaluation->depth &&
            !(stack->top->flags & FRAME_INLINED)) {
            if (stack->top == stack->frames + stack->guessed)
                guesses_refuse();
            ARRAY_PUSH(&python.lifted, *stack->top);
        }
        call_stack_pop(stack);
    }
    while (python.entered.count)
        enter(evaluation->interpreter, python.entered.items[--python.entered.count]);
    while (python.lifted.count) {
        const struct shadow_frame *old = &python.lifted.items[--python.lifted.count];
        struct edge *edge = stack->top->edge;
        if (!(old->flags & MARK_HIDDEN))
            edge = ledger_edge(edge->callee, old->edge->callee, old->edge->ends);
        call_stack_push(stack, edge, old->slot, old->function,
                        old->flags & (MARK_HIDDEN | MARK_EVALUATOR | FRAME_STUB), false);
    }
}

static bool has_python_frames(const struct evaluation *evaluation)
{
    return call_stacks.running->frames[evaluation->depth].flags & FRAME_PYTHON;
}

/* Says how many frames came or went. */
static size_t adjust(const struct evaluation *evaluation, size_t depth)
{
    size_t changes = depth ? evaluation->depth - depth + python.entered.count : 0;
    if (changes)
        change(evaluation, depth);
    return changes;
}

/* The same. At most `most_first` start an evaluation. */
static size_t follow(struct interpreter *interpreter, const struct registers *registers,
                     size_t most_first)
{
    struct evaluation evaluation = {interpreter, .stack_pointer = registers->rsp};
    python.evaluator = scopes_find(interpreter->evaluator).scope->function;
    if (!find_evaluation(python.evaluator, &evaluation))
        return 0;
    python_code_begin();
    size_t most = has_python_frames(&evaluation) ? SIZE_MAX : most_first;
    return adjust(&evaluation, compare_with_each_state(&evaluation, most));
}

/* An evaluator that is about to return has made the frames of the one before it current again. */
static bool shows_outer_frames(const struct evaluation *evaluation, const struct glimpse *glimpse)
{
    const struct shadow_frame *first = call_stacks.running->frames;
    const struct shadow_frame *frame = first + evaluation->depth;
    while (frame > first && (frame->slot == evaluation->slot || !(frame->flags & FRAME_PYTHON)))
        frame--;
    return stands_for(frame, glimpse->calls[0]) || stands_for(frame, glimpse->calls[1]);
}

/* As `follow`. A glimpse tells of one new frame at most. If there are more, it only says so,
 * and they are found at the next stop. */
static size_t follow_glimpse(const struct glimpse *glimpse, bool is_check)
{
    struct evaluation evaluation = {0};
    if (!find_evaluation(python.evaluator, &evaluation) || glimpse->anchor >= evaluation.slot)
        return 0;
    python.entered.count = 0;
    for (size_t index = 0; index < glimpse->count; index++) {
        size_t depth = depth_near_top(&evaluation, glimpse->calls[index]);
        if (depth)
            return adjust(&evaluation, depth);
        ARRAY_PUSH(&python.entered, glimpse->calls[index]);
    }
    if (glimpse->count < GLIMPSED_CALLS)
        return adjust(&evaluation, depth_in_common(&evaluation));
    bool is_behind = (is_check || has_python_frames(&evaluation)) &&
                     (glimpse->anchor || !shows_outer_frames(&evaluation, glimpse));
    return is_behind ? GLIMPSED_CALLS : 0;
}

static void forgo_glimpses(void)
{
    python.needs_stops = true;
    glimpses_allow(NULL, 0);
}

static void note_missed(bool has_missed)
{
    if (!has_missed)
        return;
    forgo_glimpses();
    if (!call_stacks.is_selected)
        return;
    /* What is noticed depends on where batches end. */
    guesses_refuse();
    python.missed++;
}

static bool is_named(uint32_t function)
{
    return function < python.rows.count && python.rows.items[function].level.account;
}

static void on_site(struct interpreter *interpreter, const struct registers *registers)
{
    call_stacks.is_selected = analysis_selects(replay_running_thread()->tid);
    note_missed(follow(interpreter, registers, 1) > 1);
    if (python.needs_stops || !python.frame_size)
        return;
    glimpses_allow(interpreter, python.frame_size);
    glimpses_learn(registers->rsp, is_named);
}

void python_calls_heed(const struct stream_note *note)
{
    note_missed(follow_glimpse((const struct glimpse *)note->content, false) > 1);
}

void python_calls_begin(bool watches_calls)
{
    python.needs_stops = python.watches_calls = watches_calls;
    python.is_wanted = true;
}

static void describe_evaluator(const struct loaded_module *module,
                               const struct interpreter *interpreter)
{
    ARRAY(uint64_t) bounds = {0};
    ARRAY_FOR_EACH(part, &interpreter->evaluation.all) {
        uint64_t place;
        if (!elf_file_offset_of(module->file, part->start - module->bias, &place))
            continue;
        ARRAY_PUSH(&bounds, place);
        ARRAY_PUSH(&bounds, place + (part->end - part->start));
    }
    ASK(python_evaluator, {module_file_of(&module->identity), {bounds.items, bounds.count}});
    ARRAY_FREE(&bounds);
}

void python_calls_look_in(const struct loaded_module *module)
{
    struct interpreters loaded =
        python.is_wanted ? interpreters_loaded() : (struct interpreters){0};
    for (size_t index = 0; index < loaded.count; index++) {
        struct interpreter *interpreter = loaded.items[index];
        if (interpreter->start != module->start)
            continue;
        if (interpreter->problem) {
            ARRAY_PUSH(&python.problems, interpreter->problem);
        } else if (!interpreter->evaluator) {
            ARRAY_PUSH(&python.problems,
                       format_text("%s has no symbol for its evaluator, so this profile lacks its "
                                   "Python functions; samples have them",
                                   basename(interpreter->path)));
        } else {
            ARRAY_PUSH(&python.followed, interpreter);
            if (python.followed.count > 1)
                forgo_glimpses();
            describe_evaluator(module, interpreter);
            python_sites_find(interpreter, on_site);
        }
    }
}

bool python_calls_are_followed(void)
{
    return python.followed.count;
}

void python_calls_find(const struct native_stack *native)
{
    python.adopted.frames.count = 0;
    if (python.followed.count)
        python_stack_read(interpreters_loaded(), native, &python.adopted);
}

void python_calls_adopt(const struct native_stack *native, size_t holder)
{
    python_frame_list *frames = &python.adopted.frames;
    struct call_stack *stack = call_stacks.running;
    for (; frames->count && frames->items[frames->count - 1].holder >= holder; frames->count--) {
        const struct python_frame *frame = &frames->items[frames->count - 1];
        if (frame->holder > holder)
            continue;
        while (stack->top->flags & FRAME_INLINED)
            call_stack_pop(stack);
        push((struct python_call){tag_of(frame->address), frame->function}, false);
        if (frame->interpreter->layout.has_c_frames)
            python_sites_note_c_frame(frame->interpreter, frame->anchor,
                                      native->positions[holder].stack_pointer, stack->top->slot);
    }
}

void python_calls_catch_up(void)
{
    ARRAY_FOR_EACH(interpreter, &python.followed)
        follow(*interpreter, &replay_running_thread()->cpu.registers, SIZE_MAX);
}

static bool needs_check(const struct stream_batch *batch)
{
    size_t noted = batch->note_count ? batch->notes[batch->note_count - 1].record : 0;
    return python.followed.count && batch->count - noted >= LEAST_CHECKED_RECORDS &&
           !python_sites_await_probe(batch->next_pc);
}

static bool may_be_in_python(bool is_in_module)
{
    return call_stacks.running->top->flags & MARK_EVALUATOR || !is_in_module;
}

void python_calls_check(const struct stream_batch *batch)
{
    if (!needs_check(batch))
        return;
    const struct registers *registers = &replay_running_thread()->cpu.registers;
    ARRAY_FOR_EACH(interpreter, &python.followed)
        if (may_be_in_python(loaded_module_at(batch->next_pc)))
            note_missed(follow(*interpreter, registers, SIZE_MAX));
}

bool python_calls_prepare_check(const struct stream_batch *batch, struct python_check *out)
{
    out->is_due = needs_check(batch);
    out->is_in_module = out->is_due && loaded_module_at(batch->next_pc);
    return !out->is_due || glimpse_take(replay_running_thread()->cpu.registers.rsp, &out->glimpse);
}

void python_calls_finish_check(const struct python_check *check)
{
    if (check->is_due && may_be_in_python(check->is_in_module))
        note_missed(follow_glimpse(&check->glimpse, true));
}

uint64_t python_calls_missed(void)
{
    return python.missed;
}

void python_calls_send_problems(void)
{
    ARRAY_FOR_EACH(problem, &python.problems)
        SEND_ROW(python_problem, {*problem});
}
