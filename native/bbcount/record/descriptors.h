/* What the recorder knows of the guest's descriptors: which of them are the standard output and
 * error that the recording inherited. It also keeps the feed's socket out of the guest's sight and
 * reach. Threads share a table or have their own, as they do the kernel's. */
#pragma once

#include <stdint.h>

struct descriptors;

/* From what descriptors_describe gave before exec; "1=1,2=2" in the first process. */
struct descriptors *descriptors_create(const char *description);
/* For a thread that does not share the kernel's table, such as a vfork child. */
struct descriptors *descriptors_copy(const struct descriptors *table);
struct descriptors *descriptors_share(struct descriptors *table);
void descriptors_release(struct descriptors *table);

/* Makes it the table that the calls below and the handlers use, and points the feed at its socket.
 * Called whenever the turn passes to another thread, which may replace `*table` by unsharing. */
void descriptors_select(struct descriptors **table);

/* The descriptors that are such streams and will survive exec. No spaces. The caller frees it. */
char *descriptors_describe(void);
/* Moves the feed's new socket to a number out of the guest's way, close-on-exec, and returns it.
 * -1 stays -1. */
int descriptors_adopt_socket(int socket);

/* 1 or 2 for those streams, otherwise 0. */
unsigned descriptors_stream(int fd);
