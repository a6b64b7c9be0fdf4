/* The folder in which recordings leave work for later ones: private files with checksums, of which
 * the least recently used go. It lies inside that of usample/cache_folder.py.
 *
 * Any number of threads and recordings may use it at once. Whatever goes wrong, an entry is whole
 * or is absent, and nothing is said. An entry is never changed, only replaced. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

struct cache_folder {
    int fd;
    _Atomic uint64_t added_bytes; /* Since room was last made. */
    _Atomic uint32_t added_entries;
};

/* NULL if there is none to be had, or USAMPLE_FRESH is set. Lasts for ever. */
struct cache_folder *cache_folder_open(void);
/* Drops what is over the limits, if anything has been added. Accepts NULL. */
void cache_folder_make_room(struct cache_folder *folder);

/* Whether a file is likely to be seen again. One that has just been built is soon built anew. */
bool cache_folder_suits(const struct stat *status);
/* It changes with the file. */
uint64_t cache_folder_hash_version(const struct stat *status, uint64_t seed);

/* A descriptor for reading an entry, which starts with its content; or -1. `*checked` is 0, or what
 * an earlier call has left there, which spares reading the same file again. */
int cache_folder_find(const struct cache_folder *folder, const char *name, uint64_t *checked);
/* Gives its size, or 0 if it is absent or does not fit. */
size_t cache_folder_read(const struct cache_folder *folder, const char *name, void *buffer,
                         size_t capacity);
void cache_folder_write(struct cache_folder *folder, const char *name, const void *bytes,
                        size_t size);
void cache_folder_remove(const struct cache_folder *folder, const char *name);

/* An entry in the making. One whose writer was killed goes in its turn, as entries do. */
struct cache_draft {
    struct cache_folder *folder;
    int fd; /* For its content, or -1. */
    char name[32];
};

#define AUTO_DRAFT __attribute__((cleanup(cache_draft_drop)))

struct cache_draft cache_draft_start(struct cache_folder *folder);
void cache_draft_publish(struct cache_draft *draft, const char *name);
/* Does nothing to one that has been published. */
void cache_draft_drop(struct cache_draft *draft);
