/* Makes /proc/self show the guest in place of the engine. */
#pragma once

#include <stddef.h>

/* The absolute path of the guest's ELF file. Copies it. */
void procfs_set_executable(const char *path);
/* That path if `path` names this process's `exe` link, and otherwise `path` itself. */
const char *procfs_resolve_executable(int directory, const char *path);
/* The auxiliary vector that the guest starts with, for /proc/self/auxv. Copies it. */
void procfs_set_auxv(const void *vector, size_t size);
