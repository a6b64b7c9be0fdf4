/* Prints again what a recording's processes wrote to the standard output and error, in the order
 * in which they wrote it. The output waits in a file, with a few bytes of memory for each stretch
 * that came from one process. */
#pragma once

#include "control/client.h"

struct transcript;

struct transcript_options {
    /* Takes the bytes for a stream, in large pieces. */
    struct error *(*print)(void *context, unsigned stream, const void *bytes, size_t size);
    void *context;
    /* An empty file, in which output waits for transcript_finish. With -1, output is printed as it
     * comes, so it must come in order. */
    int spool_fd;
    int32_t tid; /* If not 0, the output of other threads is left out. */
};

/* The spool's descriptor stays the caller's. */
struct error *transcript_new(const struct transcript_options *options, struct transcript **out);
void transcript_free(struct transcript *transcript);

/* The output of a process must come in order, and is cheapest if it comes all together. */
struct error *transcript_add(struct transcript *transcript, uint32_t process,
                             const struct client_output *output, const void *bytes);
/* Prints what is in order and still buffered. */
struct error *transcript_flush(struct transcript *transcript);
/* Prints all the rest. */
struct error *transcript_finish(struct transcript *transcript);
