/* Gives GDB the program and the libraries of a recording, as copies in a directory that serves as
 * its sysroot. Blob N is copied, when it is first needed, to N/NAME. NAME is for the user to
 * recognise: it is the recorded base name, reduced to harmless characters. */
#pragma once

#include <stdio.h>

#include "control/client.h"

struct sysroot;

/* Copies the program and its loader. The directory must be empty, and the caller removes it
 * afterwards. `debug_directories` is GDB's debug-file-directory. */
struct error *sysroot_open(const char *directory, const char *debug_directories, struct log *log,
                           struct client *client, struct sysroot **out);
/* Takes NULL too. */
void sysroot_close(struct sysroot *sysroot);

/* Paths of the copies. The loader's is NULL if there is none, and has the base name by which the
 * program asks for it. */
const char *sysroot_program(const struct sysroot *sysroot);
const char *sysroot_loader(const struct sysroot *sysroot);

/* Writes GDB's list of the libraries that are mapped now. It comes from the mappings and not from
 * the loader's own list, so it is right before the loader has run and while it works. Each library
 * is identified by the address of its dynamic section. */
struct error *sysroot_list_libraries(struct sysroot *sysroot, struct client *client, FILE *out);

/* How far below the thread pointer the program's own thread-local variables start. */
uint64_t sysroot_program_tls_offset(const struct sysroot *sysroot);
