/* CPython's code objects: the function that each stands for, and the lines of its instructions.
 * What is remembered of one is compared with the guest's bytes before it is used again, as another
 * may have taken its address. */
#pragma once

#include "stacks/python/interpreters.h"

/* The texts are in UTF-8, but for the bytes of a file's name that were not. They last for ever. */
struct python_function {
    const char *name, *file;
    const char *label; /* As in struct module_identity. */
    uint32_t first_line;
};

struct python_code {
    uint32_t function;     /* From 1. Equal functions have equal numbers. */
    bool is_generator;     /* Or a coroutine. */
    uint64_t instructions; /* Their address. */
    uint64_t copies;       /* Where a free-threaded build lists those of other threads, or 0. */
    uint32_t count;        /* Of units of two bytes. */
    /* A frame that has not come this far is being set up, and Python does not show it. */
    uint32_t first_traceable;
    uint64_t frame_size;   /* In bytes. */
    const uint32_t *lines; /* For each unit; 0 if it has none. */
};

/* Must come first whenever the guest has run. It includes peek_begin. */
void python_code_begin(void);
/* NULL if no code object is at the address. It lasts until the guest runs. */
const struct python_code *python_code_at(struct interpreter *interpreter, uint64_t address);
/* What that last found there, or NULL. It holds as long as a frame has kept the object alive. */
const struct python_code *python_code_last_at(uint64_t address);

/* Some bits of a word in the guest's memory. */
struct witness {
    uint64_t address, mask, value;
};

typedef ARRAY(struct witness) witness_list;

/* For a code object that has just been found. While these are unchanged, so are its function and
 * its kind. */
void python_code_list_witnesses(const struct interpreter *interpreter, uint64_t address,
                                witness_list *out);

/* The unit that an instruction pointer is at, which is -1 before the first. False if it is not in
 * this code. */
bool python_code_unit(const struct python_code *code, uint64_t pointer, int64_t *unit);

/* For a frame that is being set up, what that pointer is once it has been; or else 0. */
uint64_t python_code_shown_from(const struct python_code *code, uint64_t pointer);

const struct python_function *python_function(uint32_t number);
