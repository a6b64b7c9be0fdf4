/* Writes a recording, by appending only. What is added reaches the file in that order, a moment
 * later, so a file that is cut anywhere holds all that its last chunk depends on as long as a blob
 * is added before the records that use it, and a parent's stream up to a fork before the child.
 * Equal content is stored once. Calls must not overlap. */
#pragma once

#include "replaylog/log.h"
#include "replaylog/piece_cache.h"

#define LOG_MAX_STREAM_STEP (1UL << 20)

struct log_writer;

/* Takes the descriptor over. */
struct log_writer *log_writer_start(int fd, uint64_t started_at);
/* The same for a recording that leaves out parts of the run. */
struct log_writer *log_writer_start_excerpt(int fd, uint64_t started_at);
/* Comes before the first process. */
void log_writer_note_guarded(struct log_writer *writer, bool is_guarded);
/* Before the first process: promises the next call if one enters a sandbox or changes its user. */
void log_writer_note_peers(struct log_writer *writer);
void log_writer_note_apart(struct log_writer *writer);
/* The errno of the write that failed, after which nothing more is written; otherwise 0. */
int log_writer_failure(const struct log_writer *writer);
/* Waits until the blobs that were added can be read. */
void log_writer_flush(struct log_writer *writer);
/* Waits until all is written, and frees the writer. Returns the same as log_writer_failure. */
int log_writer_finish(struct log_writer *writer, bool complete);

/* Reads `start` from `parent` to `command_size`, with `first_block` if it is midway, and returns
 * the new process's id. */
uint32_t log_writer_add_process(struct log_writer *writer, const struct log_process *start);
/* The next bytes of its records, LOG_MAX_STREAM_STEP at most, which may stop inside a record.
 * Reads `id`, and `blocks` and `threads` as they are with these bytes. */
void log_writer_add_stream(struct log_writer *writer, const struct log_process *process,
                           const void *bytes, size_t size);
/* Reads `id`, `ending`, `ending_code` and `perf_map_blob`. */
void log_writer_end_process(struct log_writer *writer, const struct log_process *process);

/* Copies that range of the file, as far as it exists. `*blob` is 0 if none of it does. */
struct error *log_writer_add_blob(struct log_writer *writer, int fd, uint64_t offset,
                                  uint64_t length, bool is_elf, uint32_t *blob);
/* The same for a whole ELF file, by way of a cache that outlasts the writer. */
struct error *log_writer_add_cached_blob(struct log_writer *writer, int fd, uint64_t length,
                                         const struct piece_cache *cache, uint32_t *blob);
/* Copies one from another recording, which is the same in all such calls. */
struct error *log_writer_copy_blob(struct log_writer *writer, struct log *source, uint32_t original,
                                   uint32_t *blob);
/* The same for all its packs, which come last. */
struct error *log_writer_copy_packs(struct log_writer *writer, struct log *source);
/* Where a page of a lazy mapping is stored. */
struct page_place {
    uint32_t piece, offset;
};

/* The next call that adds anything must be this one, log_writer_copy_blob or
 * log_writer_add_stream. */
struct page_place log_writer_add_page(struct log_writer *writer, const void *content);
bool log_writer_has_page(const struct log_writer *writer, struct content_hash hash);

/* Says that every event with an earlier stamp has been added. */
void log_writer_settle(struct log_writer *writer, uint64_t stamp);

void log_writer_add_warning(struct log_writer *writer, uint32_t process, const char *text);
