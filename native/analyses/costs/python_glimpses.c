/* All but glimpses_learn is light: see context.h. */
#include "analyses/costs/python_glimpses.h"

#include "bbcount/guest/space.h"
#include "bbcount/translate/run.h"
#include "support/map.h"

/* With those that are no calls. */
#define MOST_FRAMES (2 * GLIMPSED_CALLS)

_Static_assert(sizeof(struct glimpse) <= sizeof((struct stream_note){0}.content), "it is a note");

struct learnt_code {
    struct python_code code;
    bool is_named;
    witness_list witnesses;
    uint64_t readable_in; /* The generation of the address space. */
};

static struct {
    struct interpreter *_Atomic interpreter;
    uint64_t frame_size;
    struct map codes; /* By address. */
    uint64_t state;   /* The thread state of the latest. */
    /* The latest's outer call. Its frame keeps its code alive until it is the inner one. */
    uint64_t caller_frame, caller_code;
    uint64_t unknown_code; /* That the latest failed at, or 0. */
} glimpses;

void glimpses_allow(struct interpreter *interpreter, uint64_t frame_size)
{
    glimpses.interpreter = interpreter;
    if (interpreter)
        glimpses.frame_size = frame_size;
}

static bool is_unchanged(struct learnt_code *learnt)
{
    uint64_t generation = space_generation();
    if (learnt->readable_in != generation) {
        ARRAY_FOR_EACH(witness, &learnt->witnesses)
            if (!peek(witness->address, sizeof(witness->value)))
                return false;
        learnt->readable_in = generation;
    }
    uint64_t changes = 0;
    ARRAY_FOR_EACH(witness, &learnt->witnesses) {
        uint64_t word;
        __builtin_memcpy(&word, guest_pointer(witness->address), sizeof(word));
        changes |= (word ^ witness->value) & witness->mask;
    }
    return !changes;
}

/* These two leave the thread state in `glimpses`, or 0 if there is none. */

/* That with the nearest _PyCFrame. */
static void find_state_by_c_frame(const struct interpreter *interpreter, uint64_t stack_pointer)
{
    uint64_t current = interpreter->layout.thread.current, nearest = USER_SPACE_END;
    if (glimpses.state && peek_word(glimpses.state + current) - stack_pointer < glimpses.frame_size)
        return;
    glimpses.state = 0;
    for (struct thread_cursor thread = {0}; python_next_thread(interpreter, &thread);) {
        uint64_t distance = peek_word(thread.state + current) - stack_pointer;
        if (distance < nearest) {
            nearest = distance;
            glimpses.state = thread.state;
        }
    }
}

static bool is_running(const struct python_layout *layout, uint64_t state)
{
    return peek_word(state + layout->thread.id) == guest.cpu->registers.fs_base &&
           peek_word(state + layout->thread.current);
}

/* False if the thread has frames in several interpreters. */
static bool find_state_by_id(const struct interpreter *interpreter)
{
    const struct python_layout *layout = &interpreter->layout;
    uint64_t newest = peek_word(interpreter->runtime + layout->first_interpreter);
    if (glimpses.state && is_running(layout, glimpses.state) &&
        python_is_main_interpreter(interpreter, newest))
        return true;
    glimpses.state = 0;
    for (struct thread_cursor thread = {0}; python_next_thread(interpreter, &thread);)
        if (is_running(layout, thread.state) && TAKE(glimpses.state, thread.state))
            return false;
    return true;
}

/* An outer call is only ever compared with the shadow stack, so its code needs no check. */
static bool add_frame(uint64_t frame, const struct frame_link *link, struct glimpse *out)
{
    struct learnt_code *learnt = (struct learnt_code *)map_get(&glimpses.codes, link->code);
    bool is_alive = !out->count && TAKE(glimpses.caller_frame, 0) == frame &&
                    glimpses.caller_code == link->code;
    bool counts = learnt && counts_as_call(&learnt->code, link);
    if (!learnt || (counts && !learnt->is_named) ||
        !(out->count || is_alive || is_unchanged(learnt))) {
        glimpses.unknown_code = link->code;
        return false;
    }
    if (!counts)
        return true;
    if (out->count) {
        glimpses.caller_frame = frame;
        glimpses.caller_code = link->code;
    }
    out->calls[out->count++] = (struct python_call){tag_of(frame), learnt->code.function};
    return true;
}

bool glimpse_take(uint64_t stack_pointer, void *glimpse)
{
    struct glimpse *out = glimpse;
    const struct interpreter *interpreter = glimpses.interpreter;
    if (!interpreter)
        return false;
    const struct python_layout *layout = &interpreter->layout;
    peek_begin();
    if (layout->has_c_frames)
        find_state_by_c_frame(interpreter, stack_pointer);
    else if (!find_state_by_id(interpreter))
        return false;
    out->count = 0;
    out->anchor = glimpses.state ? 0 : NO_ANCHOR;
    if (!glimpses.state)
        return true;
    uint64_t frame = peek_word(glimpses.state + layout->thread.current), end = NO_ANCHOR;
    if (layout->has_c_frames) {
        out->anchor = frame;
        end = peek_word(peek_word(frame + layout->c_frame.previous) + layout->c_frame.current);
        frame = peek_word(frame + layout->c_frame.current);
    }
    struct frame_link link;
    for (size_t steps = 0; frame != end && out->count < GLIMPSED_CALLS; frame = link.previous) {
        if (++steps > MOST_FRAMES || !python_read_link(interpreter, frame, &link))
            return false;
        if (link.owner == OWNED_BY_EVALUATOR) {
            out->anchor = frame >= stack_pointer ? frame : NO_ANCHOR;
            break;
        }
        if (!add_frame(frame, &link, out))
            return false;
    }
    return true;
}

void glimpses_learn(uint64_t stack_pointer, bool (*is_named)(uint32_t function))
{
    struct glimpse glimpse;
    python_code_begin();
    glimpses.unknown_code = glimpses.caller_frame = 0;
    for (size_t count = 0; count < MOST_FRAMES && !glimpse_take(stack_pointer, &glimpse); count++) {
        uint64_t address = TAKE(glimpses.unknown_code, 0);
        struct interpreter *interpreter = glimpses.interpreter;
        const struct python_code *code = address ? python_code_at(interpreter, address) : NULL;
        if (!code)
            return;
        struct learnt_code *learnt = map_object(&glimpses.codes, address, sizeof(*learnt));
        learnt->code = *code;
        learnt->is_named = is_named(code->function);
        learnt->readable_in = space_generation() - 1;
        python_code_list_witnesses(interpreter, address, &learnt->witnesses);
    }
}
