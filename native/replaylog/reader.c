/* Reads the chunks and blobs that the index points at. */
#include "replaylog/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "replaylog/unpacked.h"
#include "support/parallel.h"

#define PIECES_IN_BATCH 8

struct error *reader_damage(const struct log *log, uint64_t offset, const char *what)
{
    return error_new("%s is damaged at byte %" PRIu64 ": %s; copy or record it again", log->name,
                     offset, what);
}

struct error *reader_read(const struct log *log, uint64_t offset, void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(log->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return error_from_errno("cannot read %s", log->name);
        if (count == 0)
            return error_new(HAS_SHRUNK, log->name);
        done += count;
    }
    return NULL;
}

struct error *reader_load_stored(const struct log *log, const struct chunk_place *place,
                                 void *stored)
{
    TRY(reader_read(log, place->offset, stored, place->stored_size));
    if (payload_check(stored, place->stored_size) != place->check)
        return reader_damage(log, place->offset, "a chunk fails its checksum");
    return NULL;
}

static struct error *load_with(struct decompression *state, const struct log *log,
                               const struct chunk_place *place, void *payload)
{
    bool is_compressed = place->stored_size < place->size;
    if (is_compressed)
        ARRAY_RESERVE(&state->input, place->stored_size);
    void *stored = is_compressed ? state->input.items : payload;
    TRY(reader_load_stored(log, place, stored));
    if (!is_compressed)
        return NULL;

    if (!state->context)
        state->context = ZSTD_createDCtx();
    ASSERT(state->context);
    if (ZSTD_decompressDCtx(state->context, payload, place->size, stored, place->stored_size) !=
        place->size)
        return reader_damage(log, place->offset, "a chunk cannot be decompressed");
    return NULL;
}

void decompression_free(struct decompression *state)
{
    ZSTD_freeDCtx(state->context);
    ARRAY_FREE(&state->input);
}

struct error *reader_load(struct log *log, const struct chunk_place *place, void *payload)
{
    return load_with(&log->decompression, log, place, payload);
}

/* The piece's slot, or else the one that has gone unused for longest. */
static struct cached_piece *slot_for(struct log *log, uint32_t piece)
{
    struct cached_piece *oldest = log->cache;
    for (struct cached_piece *slot = log->cache; slot < log->cache + PIECE_CACHE_SLOTS; slot++) {
        if (slot->piece == piece)
            return slot;
        if (slot->last_use < oldest->last_use)
            oldest = slot;
    }
    return oldest;
}

/* A whole piece goes straight to the buffer; one that is read in part is kept for its rest. */
static struct error *read_piece(struct log *log, uint32_t piece, size_t offset, void *buffer,
                                size_t size)
{
    const struct chunk_place *place = &log->pieces.items[piece - 1];
    struct cached_piece *slot = slot_for(log, piece);
    if (slot->piece != piece) {
        if (size == place->size)
            return reader_load(log, place, buffer);
        slot->piece = 0;
        if (!slot->content)
            slot->content = reallocate(NULL, PIECE_SIZE, 1);
        TRY(reader_load(log, place, slot->content));
        slot->piece = piece;
    }
    slot->last_use = ++log->cache_uses;
    memcpy(buffer, slot->content + offset, size);
    return NULL;
}

typedef struct error *piece_reader(struct log *log, uint32_t piece, size_t offset, void *buffer,
                                   size_t size);

static struct error *read_elf_piece(struct log *log, uint32_t piece, size_t offset, void *buffer,
                                    size_t size)
{
    off_t place = unpacked_offset(piece) + (off_t)offset;
    if (unpacked_provide(log, piece) &&
        pread(log->unpacked.fd, buffer, size, place) == (ssize_t)size)
        return NULL;
    return read_piece(log, piece, offset, buffer, size);
}

/* One call is faster than a fault for each page. It does nothing unless they start a page. */
static void populate(void *pages, size_t size)
{
#ifdef MADV_POPULATE_WRITE
    madvise(pages, size, MADV_POPULATE_WRITE);
#endif
}

static struct error *map_elf_piece(struct log *log, uint32_t piece, size_t offset, void *pages,
                                   size_t size)
{
    if (unpacked_provide(log, piece) &&
        mmap(pages, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
             log->unpacked.fd, unpacked_offset(piece) + (off_t)offset) != MAP_FAILED)
        return NULL;
    populate(pages, size);
    return read_piece(log, piece, offset, pages, size);
}

static struct error *read_blob(struct log *log, uint32_t blob, uint64_t offset, void *buffer,
                               size_t size, piece_reader *read_elf)
{
    if (blob == 0 || blob > log->blobs.count)
        return error_new("%s holds no file with the number %u", log->name, blob);
    uint64_t blob_size = log->blobs.items[blob - 1].size;
    if (offset > blob_size || size > blob_size - offset)
        return error_new("file %u in %s ends before the range that is needed", blob, log->name);

    const uint32_t *pieces = log->blob_payloads.items[blob - 1]->pieces;
    piece_reader *read_part = log->blobs.items[blob - 1].is_elf ? read_elf : read_piece;
    for (size_t done = 0; done < size;) {
        uint64_t position = offset + done;
        size_t count = MIN(size - done, PIECE_SIZE - position % PIECE_SIZE);
        TRY(read_part(log, pieces[position / PIECE_SIZE], position % PIECE_SIZE,
                      (char *)buffer + done, count));
        done += count;
    }
    return NULL;
}

struct error *log_read_blob(struct log *log, uint32_t blob, uint64_t offset, void *buffer,
                            size_t size)
{
    return read_blob(log, blob, offset, buffer, size, read_elf_piece);
}

struct error *log_map_blob(struct log *log, uint32_t blob, uint64_t offset, void *pages,
                           size_t size)
{
    bool is_aligned = offset % getpagesize() == 0;
    return read_blob(log, blob, offset, pages, size, is_aligned ? map_elf_piece : read_elf_piece);
}

/* Whole pieces of a blob, and where they go. */
struct piece_run {
    const struct log *log;
    const uint32_t *pieces;
    size_t count;
    char *buffer;
    _Atomic bool has_failed;
};

static void read_batch(void *context, size_t batch)
{
    struct piece_run *run = context;
    struct decompression state = {0};
    size_t end = MIN(run->count, (batch + 1) * PIECES_IN_BATCH);
    for (size_t index = batch * PIECES_IN_BATCH; index < end; index++) {
        char *content = run->buffer + index * PIECE_SIZE;
        populate(content, PIECE_SIZE);
        struct error *error =
            load_with(&state, run->log, &run->log->pieces.items[run->pieces[index] - 1], content);
        if (error)
            run->has_failed = true;
        error_free(error);
    }
    decompression_free(&state);
}

struct error *log_read_blob_in_parallel(struct log *log, uint32_t blob, uint64_t offset,
                                        void *buffer, size_t size)
{
    size_t head = -offset % PIECE_SIZE;
    if (size < head + PIECE_SIZE || offset > UINT64_MAX - size)
        return log_read_blob(log, blob, offset, buffer, size);
    /* The rest comes first, as that checks the range. */
    size_t count = (size - head) / PIECE_SIZE, done = head + count * PIECE_SIZE;
    TRY(log_read_blob(log, blob, offset + done, (char *)buffer + done, size - done));
    const uint32_t *pieces = log->blob_payloads.items[blob - 1]->pieces;
    struct piece_run run = {log, pieces + howmany(offset, PIECE_SIZE), count, (char *)buffer + head,
                            false};
    run_in_parallel(read_batch, &run, howmany(count, PIECES_IN_BATCH));
    /* After a failure this finds the first, and words it. */
    return log_read_blob(log, blob, offset, buffer, run.has_failed ? size : head);
}

struct error *log_read_piece(struct log *log, uint64_t piece, uint64_t offset, void *buffer,
                             size_t size)
{
    uint64_t whole = piece - 1 < log->pieces.count ? log->pieces.items[piece - 1].size : 0;
    if (offset >= whole || size > whole - offset)
        return error_new("%s is damaged: it lacks some pages of a mapped file", log->name);
    return read_piece(log, piece, offset, buffer, size);
}
