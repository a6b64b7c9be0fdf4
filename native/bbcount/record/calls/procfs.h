/* Makes /proc/self show the guest in place of the engine. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bbcount/guest/syscall.h"
#include "bbcount/record/calls/procfs_paths.h"

/* The guest's ELF file and its absolute path, which is copied. */
void procfs_set_executable(int fd, const char *path);
/* Whether `path` names this process's `exe` link. */
bool procfs_names_executable(int directory, const char *path);
/* What to use in place of such a path. It leads to the guest's file, even if that has been moved or
 * deleted, until `*held` is closed. That is a descriptor or -1. The caller frees the result. */
char *procfs_reach_executable(const char *path, int *held);
/* The auxiliary vector that the guest starts with, for /proc/self/auxv. Copies it. */
void procfs_set_auxv(const void *vector, size_t size);
/* After the guest has opened a path, of which procfs_entry_at told before. */
void procfs_note_opened(int fd, enum procfs_entry entry, unsigned stream, uint64_t flags);

/* Light. For a call of `procfs_calls` whose path names no entry: false if its handler would only go
 * by the table. */
bool procfs_call_needs_handler(const struct syscall *call);

/* Whether the guest has read only a part of a file that the engine serves. */
bool procfs_is_half_read(void);
/* Moves the kernel's position in each such file to where the guest is. */
void procfs_hand_over(void);
