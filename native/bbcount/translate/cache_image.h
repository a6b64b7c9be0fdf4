/* Saves the code cache in a file, for a later process of the same build on the same processor.
 * The cache holds nothing that differs between processes, so an image is a plain copy of the parts
 * in use, with a list of their groups (groups.h). */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* An image is renewed once the runs of a program have spent about as long on translating as making
 * it will take. */
#define SAVED_PER_TRANSLATED 3

/* All that an image would hold now, the removed ones too. */
uint32_t cache_image_fragment_count(void);
/* Ranks the images of one program. */
uint32_t cache_image_worth(void);
/* For fewer new fragments none is renewed. */
size_t cache_image_least_gain(void);

/* A sealed memfd; or -1, as when it would be larger than `limit` bytes. */
int cache_image_save(size_t limit);
/* The same into an empty file. Gives its size, or 0. */
size_t cache_image_write(int fd, size_t limit);
/* Only before anything has been translated. If it fails, the cache stays empty. */
void cache_image_load(int fd);
