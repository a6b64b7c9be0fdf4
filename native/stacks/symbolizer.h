/* Names the code of a recording, by the rules in docs/stacks.md. It reads a module and looks for
 * its debug file when a frame first needs it, and keeps what it learned, so use one symbolizer for
 * as long as the recording is open. It never uses the network, and never fails: code about which
 * nothing is known is named by its place. */
#pragma once

#include "replaylog/log.h"
#include "stacks/frame.h"

/* One entry of a backtrace. Equal functions have equal pointers, which last as long as the
 * symbolizer. The texts are valid UTF-8 and cannot break a line of folded stacks. */
struct function {
    const char *name;
    const char *module; /* A file's base name, or "" for what is in no file. */
};

struct symbolizer;

/* The log must outlast it. `debug_directories` is a list like GDB's debug-file-directory, joined by
 * colons; NULL means /usr/lib/debug. */
struct symbolizer *symbolizer_new(struct log *log, const char *debug_directories);
void symbolizer_free(struct symbolizer *symbolizer);
