/* The threads that a process ever had, from its stream alone: nothing is replayed. */
#pragma once

#include "replaylog/log.h"

struct census_thread {
    int32_t tid;
    char name[16];   /* Its last, or "" if the stream gives none. */
    uint64_t blocks; /* Those of all threads add up to the process's. */
};

/* In order of creation. The caller frees the list. This reads the whole stream, so it asks
 * `should_stop` now and then; true ends it with ERROR_INTERRUPTED. */
struct error *census_take(struct log *log, uint32_t process, bool (*should_stop)(void),
                          struct census_thread **out, size_t *count);
