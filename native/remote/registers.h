/* A guest thread's registers as GDB wants them. One table gives both the target description and
 * the values, so the two cannot disagree. `components` are the guest's XSAVE components. */
#pragma once

#include <stdio.h>

#include "bbcount/guest/cpu.h"

/* Writes target.xml. */
void registers_describe(FILE *out, uint64_t components);
/* Writes the reply to `g`. */
void registers_write(FILE *out, uint64_t components, const struct registers *registers,
                     const struct vector_image *vectors);
