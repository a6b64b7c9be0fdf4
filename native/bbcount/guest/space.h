/* The guest's mappings, as it asked for them. This is bookkeeping only, the same while recording
 * and replaying; whoever changes the real mappings keeps it in step. Ranges are whole pages.
 * A pointer to a mapping lasts until the next change. Lookups take logarithmic time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers are part of the format. */
enum mapping_flag {
    MAPPING_SHARED = 1 << 0,
    MAPPING_FILE = 1 << 1,
    MAPPING_ELF = 1 << 2, /* Its blob is a whole ELF file. */
    MAPPING_DONT_FORK = 1 << 3,
    MAPPING_WIPE_ON_FORK = 1 << 4,
};

struct mapping {
    uint64_t start, end;
    int protection; /* PROT_READ, PROT_WRITE and PROT_EXEC. */
    unsigned flags;
    uint32_t blob;        /* Where its first content came from, or 0. */
    uint64_t blob_offset; /* Of `start`. */
    uint64_t object;      /* Equal in mappings of one file or one shared memory; otherwise 0. */
    uint64_t offset;      /* Of `start` in the object. */
    const char *name;     /* A path, "[heap]", "[stack]", "[vdso]" or "". Lasts for ever. */
};

const struct mapping *space_find(uint64_t address);
/* The first mapping that ends after the address, or NULL. */
const struct mapping *space_next(uint64_t address);

/* Over the mappings that overlap [from, to). The space must not change meanwhile. */
#define FOR_EACH_MAPPING(mapping, from, to)                                                  \
    for (const struct mapping *mapping = space_next(from); mapping && mapping->start < (to); \
         mapping = space_next(mapping->end))

/* Replaces whatever was there. Copies the name. */
void space_add(const struct mapping *mapping);
void space_remove(uint64_t start, uint64_t end);
void space_protect(uint64_t start, uint64_t end, int protection);

/* Grows whenever a mapping that is executable or of an ELF file comes, goes or changes. */
uint64_t space_code_generation(void);
