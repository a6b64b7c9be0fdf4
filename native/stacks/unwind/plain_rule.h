/* The form that nearly every unwind rule has: the frame ends at a register plus an offset, and the
 * return address and saved registers are its last words. Applying one takes a single read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bbcount/guest/cpu.h"

#define PLAIN_RULE_MAX_WORDS 16
#define RESTORED_REGISTER_COUNT 7

struct plain_rule {
    enum guest_register base;
    int64_t offset;
    size_t word_count; /* Of the frame's end, back to the farthest saved register. */
    size_t saved_count;
    struct {
        uint8_t which;
        uint8_t words_back;
    } saved[RESTORED_REGISTER_COUNT];
};

enum shortcut_kind {
    SHORTCUT_NONE,
    SHORTCUT_FROM_RSP,
    SHORTCUT_FROM_RBP,
    SHORTCUT_OUTERMOST,
};

/* A rule that needs and keeps only rsp and rbp. The return address is the frame's last word. */
struct shortcut {
    uint32_t rbp_distance : 8; /* Back from the frame's end; 0 if rbp is unchanged. */
    uint32_t kind : 2;
    uint32_t offset : 22; /* Of the frame's end. */
};

/* What one entry of the unwind table covers; all zeros for none. */
struct function_part {
    uint64_t start, end;
    bool is_entry; /* It begins with nothing but a return address, unlike most cold parts. */
};

/* `distance` is in bytes, back from the frame's end. False if a plain rule cannot say that. */
bool plain_rule_add(struct plain_rule *rule, enum guest_register which, uint64_t distance);
/* False, with nothing changed, if the frame cannot be read. */
bool plain_rule_apply(const struct plain_rule *rule, struct registers *registers);
struct shortcut plain_rule_shortcut(const struct plain_rule *rule);
