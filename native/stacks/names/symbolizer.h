/* Names the code of a recording, by the rules in docs/stacks.md. It reads a module and looks for
 * its debug file when a frame first needs it, and keeps what it learned, so use one symbolizer for
 * as long as the recording is open. It never fails: code about which nothing is known is named by
 * its place. */
#pragma once

#include "replaylog/log.h"
#include "stacks/code/frame.h"
#include "stacks/code/source_line.h"

/* One entry of a backtrace. Equal functions have equal pointers, which last as long as the
 * symbolizer. The texts are valid UTF-8 and cannot break a line of folded stacks. */
struct function {
    const char *name;
    const char *module;   /* A file's base name, or "" for what is in no file. */
    uint32_t name_number; /* From 1. Equal for equal names, whatever the module. */
    /* Of the name, without the module in parentheses that ends a Python function's. */
    uint32_t bare_length;
    bool only_evaluates; /* As python_only_evaluates. */
};

/* What one frame shows as. It lasts as long as the symbolizer. */
struct named_frame {
    bool is_main; /* In the program's main function. */
    size_t count;
    const struct function *functions[]; /* Its own, then those inlined there, inward. */
};

/* Where a frame is in the source. It lasts as long as the symbolizer. */
struct located_frame {
    /* As the module was linked; for generated code, both are the place. A function's cold part
     * has the start of the function. */
    uint64_t address, function_start;
    struct function_lines functions[]; /* One for each of the named_frame's. */
};

struct symbolizer;

/* The log must outlast it. `debug_directories` is a list like GDB's debug-file-directory, joined by
 * colons; NULL means /usr/lib/debug. */
struct symbolizer *symbolizer_new(struct log *log, const char *debug_directories);
void symbolizer_free(struct symbolizer *symbolizer);
/* For stacks/debug/search.h. */
struct debug_search *symbolizer_search(struct symbolizer *symbolizer);

/* Keeps a note from a replay on why frames lack their names. Equal ones are kept once. */
void symbolizer_add_note(struct symbolizer *symbolizer, const char *note);
/* The oldest, which the caller frees; or NULL. */
char *symbolizer_take_note(struct symbolizer *symbolizer);

/* Where frames can be. It belongs to the symbolizer. */
struct code_source;

struct code_source *symbolizer_module(struct symbolizer *symbolizer,
                                      const struct module_identity *identity);

/* NULL for generated code. */
const char *code_source_path(const struct code_source *source);

const struct named_frame *symbolizer_name(struct symbolizer *symbolizer, struct code_source *source,
                                          uint64_t place);
/* For a frame that stands for no code. The name may be any text. */
const struct function *symbolizer_label(struct symbolizer *symbolizer, const char *name);
/* Line tables are read only for this, so ask only if lines are wanted. */
const struct located_frame *symbolizer_locate(struct symbolizer *symbolizer,
                                              struct code_source *source, uint64_t place);
/* As the innermost function of that, but it reads no names and keeps nothing. */
struct code_position symbolizer_position(struct symbolizer *symbolizer, struct code_source *source,
                                         uint64_t place);
/* The module's file and symbols, for stacks/names/module_names.h. NULL for generated code. */
struct module_names *symbolizer_module_names(struct symbolizer *symbolizer,
                                             struct code_source *source);
