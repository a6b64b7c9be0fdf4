#include "support/memory.h"

#include <stdarg.h>
#include <stdio.h>

void out_of_memory(void)
{
    fputs("usample: out of memory\n", stderr);
    abort();
}

static void *or_out_of_memory(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

void *allocate(size_t size)
{
    return or_out_of_memory(calloc(1, size ? size : 1));
}

void *reallocate(void *block, size_t count, size_t size)
{
    return or_out_of_memory(reallocarray(block, count ? count : 1, size));
}

char *format_text(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_out_of_memory(length < 0 ? NULL : text);
}
