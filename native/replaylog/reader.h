/* What the parts of the reader share: the index that log_open builds, and checked access to the
 * chunks in it. Users of a recording include replaylog/log.h. */
#pragma once

#include <zstd.h>

#include "replaylog/chunks.h"
#include "replaylog/cursor.h"
#include "replaylog/growth.h"
#include "replaylog/index.h"
#include "replaylog/packed.h"
#include "support/array.h"
#include "support/map.h"
#include "support/sparse_file.h"

struct chunk_place {
    uint64_t offset; /* Of the payload. */
    uint32_t size, stored_size;
    uint64_t check;
};

typedef ARRAY(struct chunk_place) chunk_list;

struct process_index {
    void *payload; /* Holds the texts of its log_process. */
    chunk_list stream;
    ARRAY(struct log_place) seek_points; /* In order, and one to a chunk at most. */
    bool ended;
};

#define PIECE_CACHE_SLOTS 8
#define HAS_SHRUNK "%s has shrunk since it was opened"

struct cached_piece {
    uint32_t piece; /* 0 if the slot is free. */
    uint64_t last_use;
    uint8_t *content;
};

struct pack_index {
    ARRAY(struct pack_payload) all;
    uint64_t stored_size; /* Of their blobs. */
    /* The tables are read at first need. */
    size_t tables_read;
    ARRAY(struct packed_file) files;
    struct map numbers; /* From the hash of a kind and a name to the file's index plus 1. */
};

/* What FILE.index lists. */
struct saved_states {
    ARRAY(struct index_entry) entries; /* By process, and then by time. */
    int fd;                            /* Open if `size` is not 0. */
    uint64_t size;
    bool is_dropped;
    char *note; /* That has yet to be taken. */
};

/* What one thread needs to read chunks. It starts zeroed. */
struct decompression {
    ZSTD_DCtx *context;
    ARRAY(uint8_t) input;
};

void decompression_free(struct decompression *state);

struct log {
    int fd;
    char *name;
    uint64_t file_check, indexed_size;
    struct log_contents contents;
    ARRAY(struct log_process *) processes;
    ARRAY(struct process_index) process_indexes;
    ARRAY(struct log_blob) blobs;
    ARRAY(struct blob_payload *) blob_payloads;
    chunk_list pieces;
    ARRAY(struct log_warning) warnings;
    struct pack_index packs;
    log_waiter *waiter;
    struct saved_states states;

    struct decompression decompression;
    struct cached_piece cache[PIECE_CACHE_SLOTS];
    uint64_t cache_uses;
    struct sparse_file unpacked; /* See replaylog/unpacked.h. */
};

struct error *reader_damage(const struct log *log, uint64_t offset, const char *what);
/* The range must have been in the file when it was last indexed. */
struct error *reader_read(const struct log *log, uint64_t offset, void *buffer, size_t size);
/* Gives the `stored_size` bytes of a payload, checked. */
struct error *reader_load_stored(const struct log *log, const struct chunk_place *place,
                                 void *stored);
/* Gives the `size` bytes of a payload, checked and decompressed. */
struct error *reader_load(struct log *log, const struct chunk_place *place, void *payload);

/* Whether the piece is in the file of unpacked ones, where this may put it. */
bool unpacked_provide(struct log *log, uint32_t piece);

static inline off_t unpacked_offset(uint32_t piece)
{
    return (off_t)(piece * PIECE_SIZE);
}
