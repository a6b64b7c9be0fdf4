/* Aids for work on the engine, each turned on by an environment variable that holds for all the
 * processes of a recording or replay:
 *
 *   USAMPLE_DEBUG=FILE       appends each fragment's disassembly to FILE (recording only)
 *   USAMPLE_CACHE_BLOCKS=N   flushes the cache whenever it holds N fragments */
#pragma once

#include "bbcount/translate/translation.h"

/* Reads the variables from this environment. */
void debug_configure(char *const *environment);
size_t debug_cache_limit(void);
void debug_translation(const struct translation *translation);
