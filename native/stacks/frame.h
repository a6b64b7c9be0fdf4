/* A frame as the unwinder finds it, before it has a name. */
#pragma once

#include <stdint.h>

enum frame_kind {
    FRAME_CALLER,      /* Its place is a return address, so its code is the byte before. */
    FRAME_INTERRUPTED, /* Its place is the next instruction to run. */
    FRAME_SIGNAL,      /* Delivers a signal. */
    FRAME_KIND_COUNT
};

struct frame {
    uint64_t place;  /* An offset in the module's file, or without a module an address. */
    uint32_t module; /* Numbered from 1 by the unwinder; 0 for code that is in no ELF file. */
    uint32_t kind;
};

/* Why a stack could not be unwound to its end. */
enum truncation {
    TRUNCATION_NONE,
    TRUNCATION_NO_TABLE,
    TRUNCATION_BAD_TABLE,
    TRUNCATION_BAD_RETURN,
    TRUNCATION_BAD_STACK,
    TRUNCATION_COUNT
};

/* Completes "3 stacks are truncated: 3 ...". */
const char *truncation_reason(enum truncation truncation);
