/* Stores the files that recorded processes map. A file that is known not to have changed is read
 * once, however many processes map it. */
#pragma once

#include <time.h>

#include "replaylog/feed.h"
#include "replaylog/piece_cache.h"
#include "supervisor/notes.h"

struct files {
    struct notes *notes;
    struct piece_cache pieces;      /* Without an owner if none are kept. */
    struct numbering versions;      /* Of a range of a file. */
    ARRAY(uint32_t) blobs;          /* Of each version; 0 if it has to be read again. */
    struct map mapped_for_writing;  /* Inode numbers. */
    struct map jitdumps, perf_maps; /* From a running process to a descriptor plus 1. */
};

/* As feed_store_file. A file that cannot be stored is a warning for the process. */
struct feed_blob files_store(struct files *files, uint32_t process, int fd, uint64_t offset,
                             uint64_t length);
/* Stores through a mapping leave a file's times alone, so they say nothing of this one. */
void files_distrust(struct files *files, int fd);
/* Storing does this, except for process 0, which stands for one that has yet to begin. */
void files_keep_if_jitdump(struct files *files, uint32_t process, int fd);

/* For a perf-PID.map that the process has opened. */
void files_keep_perf_map(struct files *files, uint32_t process, int fd);
/* The blob of that file, or else of the one in /tmp, if the user has written it since then; or 0.
 */
uint32_t files_store_perf_map(struct files *files, const struct log_process *process, uid_t user,
                              uint64_t since);
/* The blob of the jit-PID.dump that it mapped, or 0. */
uint32_t files_store_jitdump(struct files *files, uint32_t process);

#define FILES_MOST_LISTINGS 2
/* For a state of this moment: the LISTING effects for those two. Returns their number. */
size_t files_describe_listings(const struct files *files, const struct log_process *process,
                               uid_t user, uint64_t since, struct record *out);
/* For a process that has ended. */
void files_forget(struct files *files, uint32_t process);

/* What the descriptor leads to, for messages. The caller frees it. */
char *files_name(int fd);
