/* Keeps Python's frames on the running shadow stack.
 *
 * They lie just above the frame of the evaluator that runs them, and share its slot and function.
 * So what the evaluator's code costs goes to the innermost, and they all go when it returns. */
#pragma once

#include "analyses/costs/python_glimpses.h"
#include "analyses/loaded_modules.h"

struct native_stack;

/* Without this the others do nothing. Watched calls need the guest at hand, and so a stop. */
void python_calls_begin(bool watches_calls);
/* For a module that has been loaded. */
void python_calls_look_in(const struct loaded_module *module);
/* Whether there is an interpreter whose calls are followed. */
bool python_calls_are_followed(void);

/* For a thread that has frames already: first this, and then the next after each native frame has
 * been adopted, with that frame's index. */
void python_calls_find(const struct native_stack *native);
void python_calls_adopt(const struct native_stack *native, size_t holder);

/* After all have been adopted: adds a frame that has begun, but that Python does not show yet. */
void python_calls_catch_up(void);

/* For a walk that has come to the note. It does not look at the guest. */
void python_calls_heed(const struct stream_note *note);

/* After a batch has been walked. It notices calls that no probe saw, such as those of a JIT. */
void python_calls_check(const struct stream_batch *batch);

/* The same in two steps, for a batch that is walked later. The first may fail. */
struct python_check {
    bool is_due, is_in_module;
    struct glimpse glimpse;
};

bool python_calls_prepare_check(const struct stream_batch *batch, struct python_check *out);
void python_calls_finish_check(const struct python_check *check);

uint64_t python_calls_missed(void);
/* Sends a note for each interpreter that cannot be followed. */
void python_calls_send_problems(void);
