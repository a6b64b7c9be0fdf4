/* Finds what execve would run, and refuses what it would refuse, without running anything. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "support/array.h"

struct executable {
    char path[PATH_MAX]; /* For messages: the ELF file, or the file at which the search failed. */
    int fd;              /* The ELF file, close-on-exec; -1 after a failure. */
    /* For a script, the words that take the place of argv[0]: interpreters, their arguments and
     * the script's path. Empty for an ELF file. */
    ARRAY(char *) script_words;
    /* Why the engine cannot run what the kernel may: "a 32-bit program", "a set-uid program",
     * "a program for another processor" and the like. NULL if it can. */
    const char *unsupported;
    bool runs_without_privileges; /* Privileges are all that the engine cannot give it. */
};

/* Takes the arguments of execveat. Returns 0, or the negative error number that it would give; for
 * an unsupported program 0, with `fd` possibly -1. Release the result in either case. */
int executable_find(int directory, const char *path, int flags, struct executable *out);
void executable_release(struct executable *executable);
