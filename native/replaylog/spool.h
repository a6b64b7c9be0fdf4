/* Compresses chunks and appends them to the file on a thread of its own, in the order in which
 * they were submitted. After the first failed write it drops them, so the file is merely cut. */
#pragma once

#include <stdbool.h>

#include "replaylog/chunks.h"
#include "replaylog/piece_cache.h"
#include "support/error.h"

struct spool;

struct spool_job {
    struct spool_job *next;
    const struct piece_cache *cache; /* Or NULL. */
    struct piece_key key;
    /* The spool fills in the checks, and the stored size unless the payload is in that form. */
    struct chunk_header header;
    _Alignas(8) uint8_t payload[];
};

/* Has written the file's header, or failed to, when it returns. Takes the descriptor over. */
struct spool *spool_start(int fd, const struct file_header *header);
/* The same for a file that has been written up to `offset`, where the descriptor stands. */
struct spool *spool_resume(int fd, uint64_t file_check, uint64_t offset);
/* Its payload is not initialised. Submit it or free it. */
struct spool_job *spool_job_new(enum chunk_kind kind, uint32_t process, size_t size);
/* Waits only if too much is queued. */
void spool_submit(struct spool *spool, struct spool_job *job);
/* Waits until all that was submitted is in the file. */
void spool_flush(struct spool *spool);
/* The errno of the write that failed, or 0. */
int spool_failure(const struct spool *spool);
/* Writes what is left, closes the file and frees the spool. Returns the same as spool_failure. */
int spool_finish(struct spool *spool);
