/* Adds up rows of one type by the rules of its columns (exchange/rows.h). */
#pragma once

#include "exchange/rows.h"
#include "support/array.h"
#include "support/map.h"

struct summed_row {
    size_t key_start, key_size; /* In `keys`. */
    size_t next;                /* With the same hash: its index plus 1, or 0. */
    char *members;
};

/* Set `type`, which has no column whose rule is RULE_PLAIN or RULE_APPEND, and zero the rest. */
struct row_sums {
    const struct row_type *type;
    ARRAY(struct summed_row) rows; /* In the order in which their keys first came. */
    struct text keys;
    struct map by_hash;
};

/* The texts and lists in its keys must last as long as the sums. */
void row_sums_add(struct row_sums *sums, const char *members);
void row_sums_free(struct row_sums *sums);
