#include "support/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/memory.h"

static struct error *compose(enum error_kind kind, const char *cause, const char *format,
                             va_list arguments)
{
    AUTO_FREE char *text = NULL;
    ASSERT(vasprintf(&text, format, arguments) >= 0);
    size_t size = strlen(text) + (cause ? strlen(": ") + strlen(cause) : 0) + 1;
    struct error *error = allocate(sizeof(*error) + size);
    error->kind = kind;
    snprintf(error->message, size, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
    return error;
}

#define COMPOSE(kind, cause, format)                                      \
    ({                                                                    \
        va_list arguments;                                                \
        va_start(arguments, format);                                      \
        struct error *composed = compose(kind, cause, format, arguments); \
        va_end(arguments);                                                \
        composed;                                                         \
    })

struct error *error_new(const char *format, ...)
{
    return COMPOSE(ERROR_FAILURE, NULL, format);
}

struct error *error_of_kind(enum error_kind kind, const char *format, ...)
{
    return COMPOSE(kind, NULL, format);
}

struct error *error_from_errno(const char *format, ...)
{
    return COMPOSE(ERROR_FAILURE, strerror(errno), format);
}

struct error *error_wrap(struct error *cause, const char *format, ...)
{
    struct error *error = COMPOSE(cause->kind, cause->message, format);
    error_free(cause);
    return error;
}

void error_free(struct error *error)
{
    free(error);
}

void assertion_failed(const char *condition, const char *file, int line)
{
    fprintf(stderr, "usample: internal error at %s:%d: expected %s\n", file, line, condition);
    abort();
}
