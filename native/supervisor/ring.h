/* The supervisor's end of a process's ring. The guest can write anything there, so nothing that is
 * read from it can harm the supervisor or the file's structure. */
#pragma once

#include "replaylog/channel.h"
#include "replaylog/writer.h"

struct ring {
    struct feed_ring *shared; /* NULL if there is no ring. */
    uint64_t capacity, tail;
};

/* `*fd` is the memory, for the feed to map. */
struct error *ring_create(struct ring *out, int *fd);
void ring_destroy(struct ring *ring);

/* Moves what the feed has published to the writer, and updates the process's `blocks`, `threads`
 * and ending. False if the guest has written over the ring. */
bool ring_drain(struct ring *ring, struct log_writer *writer, struct log_process *process);
