/* A manifest lists the fragments that a process has, with the choices that were made for them, and
 * where their files were mapped. It holds no code. Following it gives a cache with the same layout,
 * hot paths and pairing, without the holes.
 *
 * It comes from a guest's process, so nothing in it is trusted. The follower reads the files
 * itself, translates what it has read, and links only equal entries. Its groups (groups.h) wake
 * only for those very bytes. So a wrong manifest can cost time, and nothing else. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MANIFEST_MOST_BYTES (20UL << 20)

/* The fragments that following one would add to those that came from the last. */
uint32_t manifest_count_new(void);
/* A memfd, or -1. */
int manifest_save(void);
/* In a process that has no guest, and an empty cache. False if it is no manifest. */
bool manifest_follow(int fd);
