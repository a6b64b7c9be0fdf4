/* The one table of system calls. A row says what each argument is, which memory the kernel may
 * write through it, and whether the call can wait. A row may declare more than the kernel writes,
 * but never less. docs/system-calls.md says how to add one. */
#pragma once

#include "bbcount/guest/syscall.h"

/* Code tests for a group of kinds by their order. */
enum argument_kind {
    ARGUMENT_NONE,

    /* Numbers. */
    ARGUMENT_INT,
    ARGUMENT_UNSIGNED,
    ARGUMENT_LONG,
    ARGUMENT_SIZE,
    ARGUMENT_FLAGS,
    ARGUMENT_MODE,
    ARGUMENT_SIGNAL,
    ARGUMENT_CLOCK,
    ARGUMENT_REQUEST, /* Selects the row, which is named after it. */
    ARGUMENT_OPEN_FLAGS,
    ARGUMENT_AT_FLAGS,
    ARGUMENT_PROTECTION,
    ARGUMENT_MAP_FLAGS,
    ARGUMENT_MESSAGE_FLAGS,
    ARGUMENT_ADDRESS, /* The kernel does not write there, or the call's handler sees to it. */

    /* Descriptors. */
    ARGUMENT_FD,
    ARGUMENT_DIRECTORY, /* May be AT_FDCWD. */
    ARGUMENT_TARGET_FD, /* The call changes its file or sends bytes to it. */

    /* Memory that the kernel reads. */
    ARGUMENT_PATH,
    ARGUMENT_STRING,
    ARGUMENT_STRINGS,
    ARGUMENT_IN,
    ARGUMENT_WAIT_MASK,      /* The signal mask while the call waits. */
    ARGUMENT_WAIT_MASK_PAIR, /* The address of such a mask, and its size. */
    ARGUMENT_SENT,           /* As many bytes as the result says leave the process. */
    ARGUMENT_SENT_VECTOR,
    ARGUMENT_SENT_MESSAGE,

    /* Memory that the kernel writes. */
    ARGUMENT_SENT_MESSAGES, /* Each gets the length that was sent. */
    ARGUMENT_OUT,           /* If the call succeeds. */
    ARGUMENT_UPDATED,       /* Whatever the result. */
    ARGUMENT_OUT_BY_RESULT, /* As many items as the result says. */
    ARGUMENT_OUT_BY_LENGTH, /* The `count` argument points to its length, before and after. */
    ARGUMENT_OUT_VECTOR,
    ARGUMENT_OUT_MESSAGE,
    ARGUMENT_OUT_MESSAGES,
    ARGUMENT_INTERFACES,     /* A `struct ifconf` and its buffer. */
    ARGUMENT_INTERFACE_DATA, /* What a `struct ifreq` points to, whatever the result. */
};

/* The recorder may give the kernel another address for such an argument. */
static inline bool argument_is_pointer(enum argument_kind kind)
{
    return kind == ARGUMENT_ADDRESS || kind >= ARGUMENT_PATH;
}

/* Memory is `fixed` bytes and then as many items of `unit` bytes as argument `count` says, unless
 * `measure` gives its size. */
struct argument {
    uint8_t kind;
    uint8_t count;
    uint16_t unit;
    uint32_t fixed;
    const char *type; /* Names the form in which a trace shows it or its items; or NULL. */
    uint64_t (*measure)(const struct syscall *call);
};

struct syscall_row;

struct syscall_traits {
    bool blocks;
    bool is_guess;   /* Its arguments may not be what the row says. */
    bool is_refused; /* It is not made, and the guest gets `answer`. */
    int16_t answer;
    const char *warning; /* What the user is told, after the name; NULL if nothing. */
    /* For a call whose arguments depend on a request: the row for this one. */
    const struct syscall_row *(*choose)(const struct syscall *call);
};

struct syscall_row {
    const char *name;
    struct syscall_traits traits;
    struct argument arguments[6];
};

/* NULL for an unknown number. */
const char *syscall_name(uint64_t number);
/* The row of the call or, if it has requests, of its request. NULL for an unknown number. An
 * unknown request has a row without a name. */
const struct syscall_row *syscall_row(const struct syscall *call);
/* NULL also for a call that has requests. */
const struct syscall_row *syscall_fixed_row(uint64_t number);

/* A bit for each argument that is a pointer, or is one under some request. */
unsigned syscall_pointer_arguments(uint64_t number);
/* The call's MSG_ flags, or 0. */
unsigned syscall_message_flags(const struct syscall *call, const struct syscall_row *row);
/* The argument as a count of items: as wide as the kernel takes it, and 0 if negative. */
static inline uint64_t syscall_count(const struct syscall *call, const struct syscall_row *row,
                                     unsigned index)
{
    uint64_t value = call->arguments[index];
    switch (row->arguments[index].kind) {
    case ARGUMENT_INT:
        return (int32_t)value < 0 ? 0 : (uint32_t)value;
    case ARGUMENT_UNSIGNED:
        return (uint32_t)value;
    default:
        return value;
    }
}
