/* Keeps the translations that a process leaves for later runs of its program, as files in memory
 * that it does not read. Only the user who made one ever gets it. Their number and total size are
 * bounded: the one that was used longest ago makes room. None goes into the recording. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "support/array.h"

#define SNAPSHOT_MOST_BYTES (64UL << 20)

struct snapshot {
    uint32_t program; /* The blob of its file. */
    uid_t user;
    uint32_t fragments;
    uint32_t missed; /* Fragments that its users have had to translate all the same. */
    int fd;
    uint64_t size;
};

struct snapshots {
    ARRAY(struct snapshot) kept; /* From the one that was used longest ago. */
};

/* Or NULL. Lasts until the next call. */
struct snapshot *snapshots_find(struct snapshots *snapshots, uint32_t program, uid_t user);
/* Takes its descriptor over, and works out its size. It replaces one with fewer fragments. */
void snapshots_add(struct snapshots *snapshots, struct snapshot snapshot);
