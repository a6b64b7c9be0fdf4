/* Makes, removes and protects guest mappings as the kernel's calls do, and logs the change. The
 * results are those of the calls. */
#pragma once

#include <stdint.h>

/* The arguments of mmap, and what to remember of an anonymous mapping. */
struct map_request {
    uint64_t address, length;
    int protection, flags, fd;
    uint64_t offset;
    const char *name; /* May be NULL. */
    unsigned notes;   /* From enum mapping_flag. */
};

int64_t memory_map(const struct map_request *request);
int memory_unmap(uint64_t address, uint64_t length);
int memory_protect(uint64_t address, uint64_t length, uint64_t protection);

/* Warns that the guest demands addresses that the engine uses, and returns the guest's error. */
int memory_refuse(uint64_t address, uint64_t length);
