/* Where code came from. */
#pragma once

#include <stdint.h>

struct source_line {
    /* With its compilation directory, and printable; NULL if it is not known. It lasts as long as
     * the symbolizer. Equal paths need not have equal pointers. */
    const char *file;
    uint32_t line; /* 0 if it is not known. */
};

/* An instruction's address as its module was linked, and its own line. */
struct code_position {
    uint64_t address;
    struct source_line at;
};

/* Of one function in a frame. */
struct function_lines {
    struct source_line at; /* Where it is: for all but the innermost, at an inlined call. */
    struct source_line declared;
};
