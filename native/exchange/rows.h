/* Rows: all that an analysis and its controller say to each other. A type of row is declared once,
 * and that gives its C structure, its encoding, its checks and its names in Python.
 *
 *     ROW(site, KEY(U64, address), SUM(U64, calls), MINIMUM(U64, first_time));
 *
 * Each column has a type, and a rule by which two slices of a run add up: see enum column_rule.
 *
 *     U8, U32, U64, I32, I64, BOOL
 *     ENUM(limit)    a number under the limit
 *     STRUCT(name)   a row that was declared before
 *     TEXT           a C string
 *     BYTES          `items` and `count`
 *     LIST(type)     the same, of a type that holds none of these last three
 *
 * An encoded row is the numbers of its analysis and its type, its structure, and then the contents
 * of its texts and lists, each padded to 8 bytes. Both ends come from one build. */
#pragma once

#include "exchange/text.h"

#define ROW_MAX_BYTES 256 /* Of a structure. */
#define LIST_MAX_BYTES (1UL << 30)

/* Rows whose keys are equal are one, and their other columns combine. Those hold only U64s. */
enum column_rule {
    RULE_PLAIN, /* There is none. It also serves options, questions and answers. */
    RULE_KEY,
    RULE_SUM, /* Of lists and structures, item by item. */
    RULE_MINIMUM,
    RULE_MAXIMUM,
    RULE_APPEND, /* The rows of a later slice follow those of an earlier one. */
};

enum value_kind {
    VALUE_UNSIGNED,
    VALUE_SIGNED,
    VALUE_STRUCT,
    VALUE_TEXT,
    VALUE_BYTE
};

struct column {
    const char *name;
    enum column_rule rule;
    uint16_t offset;
    bool is_list;
    /* The rest are about each value. */
    enum value_kind kind;
    uint16_t size;
    uint32_t limit; /* 0 for none. */
    const struct row_type *row;
};

struct row_type {
    const char *name;
    size_t size, column_count;
    const struct column *columns;
};

/* The member for any list. */
struct column_list {
    const char *items;
    size_t count;
};

/* The rows that one analysis uses. See exchange/contracts.h. */
struct contract {
    const char *name;
    size_t type_count;
    const struct row_type *const *types;
};

void row_encode(const struct contract *contract, const struct row_type *type, const void *row,
                struct text *out);

struct decoded_row {
    const struct contract *contract;
    const struct row_type *type; /* NULL if the bytes end before the row does. */
    size_t size;                 /* As it was encoded. */
    _Alignas(uint64_t) char members[ROW_MAX_BYTES];
};

/* The structure of a decoded row, or NULL if it is of another type. */
#define ROW_AS(name, decoded) \
    ((decoded)->type == &name##_row_type ? (const struct name *)(decoded)->members : NULL)

/* Reads the first row of bytes that are not trusted, and are aligned to 8. Its texts and lists
 * point into them. What its numbers refer to is for the caller to check. */
struct error *row_decode(const char *bytes, size_t size, struct decoded_row *out);

/* For rows that are malformed, or make no sense. */
struct error *malformed_rows(void);

/* Rows that arrive in parts, cut anywhere. A zeroed one is empty. */
struct row_stream {
    struct text bytes;
    size_t used; /* The reader adds the size of each row that it takes. */
};

/* Gives the place for more bytes. It moves the rows that were decoded. */
char *row_stream_extend(struct row_stream *stream, size_t size);
/* Passes over the rows of other analyses. */
struct error *row_stream_peek(struct row_stream *stream, const struct contract *contract,
                              struct decoded_row *out);

#include "exchange/row_macros.h"
