/* Keeps translations in the cache folder, for later recordings of a program by this build on this
 * processor. No guest writes what another recording runs: a process leaves only a *manifest*
 * (translate/manifest.h). When the program next starts, a *builder* makes an image from that beside
 * it. The builder is an engine that runs no guest code, and ends before the recording does. */
#pragma once

#include "supervisor/cache_folder.h"

struct kept_translations;

/* `engine` is a descriptor, which must last, and `options` the recording's. NULL if nothing can be
 * kept, which the others accept. */
struct kept_translations *kept_translations_start(struct cache_folder *folder, int engine,
                                                  unsigned options);
/* Waits for the builder, if one runs. */
void kept_translations_finish(struct kept_translations *kept);

/* Says that a process is about to run this file. Gives its key, or 0 if nothing is kept for it. */
uint64_t kept_translations_expect(struct kept_translations *kept, int file);
/* A new descriptor for reading the image, or -1. */
int kept_translations_open(struct kept_translations *kept, uint64_t key);
/* What a manifest must be worth, beyond its own margin, to be wanted. */
uint32_t kept_translations_worth(struct kept_translations *kept, uint64_t key);
void kept_translations_leave(struct kept_translations *kept, uint64_t key, uint32_t worth,
                             int manifest);
