/* Recognises the paths that lead to the process's own entries in /proc, however they are spelt.
 * A path whose last word is not that of such an entry costs no system call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum procfs_entry {
    ENTRY_OTHER,
    ENTRY_EXECUTABLE,
    ENTRY_MAPS,
    ENTRY_SMAPS,
    ENTRY_AUXV,
    ENTRY_STATUS,
    ENTRY_STATM,
    ENTRY_STAT,
    ENTRY_LIMITS,
    ENTRY_MAPPED_FILE, /* A link in map_files. */
    ENTRY_MEMORY,
    ENTRY_THREAD_NAME,
    ENTRY_FOREIGN_MEMORY, /* Of another process. */
    ENTRY_STREAM,         /* A descriptor that is a standard stream, also by its name in /dev. */
    ENTRY_SOCKET,         /* The feed's. */
    ENTRY_PERF_MAP,       /* The process's perf-PID.map, in any folder. */
};

/* Light. False if the path's last word alone shows that it is ENTRY_OTHER. */
bool procfs_may_name_entry(const char *path, size_t length);
/* For ENTRY_STREAM it sets `*stream`. */
enum procfs_entry procfs_entry_at(int directory, const char *path, unsigned *stream);

/* The thread whose entry is open at `fd`, or -1. */
int procfs_thread_of(int fd);

/* Whether the open directory lists this process's descriptors. */
bool procfs_lists_descriptors(int directory);
