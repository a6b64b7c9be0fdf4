#include "replaylog/unpacked.h"

#include <stdatomic.h>

#include "replaylog/reader.h"

#define MOST_PIECES (1U << 18)
#define MOST_KEPT_BYTES (512UL << 20)

/* Piece n lies at n * PIECE_SIZE in the file. */
struct catalogue {
    _Atomic uint64_t kept_bytes;
    _Atomic bool is_unpacked[MOST_PIECES];
};

int log_share_pieces(struct log *log)
{
    log->unpacked =
        sparse_file_new("usample-pieces", MOST_PIECES * PIECE_SIZE, sizeof(struct catalogue));
    return log->unpacked.fd;
}

/* Two forks may do so at once, as they write the same bytes. Whoever reads a damaged piece for
 * itself reports it. */
static bool unpack(struct log *log, uint32_t piece)
{
    const struct chunk_place *place = &log->pieces.items[piece - 1];
    AUTO_FREE void *content = reallocate(NULL, place->size, 1);
    struct error *error = reader_load(log, place, content);
    bool is_kept = !error && pwrite(log->unpacked.fd, content, place->size,
                                    unpacked_offset(piece)) == place->size;
    error_free(error);
    return is_kept;
}

bool unpacked_provide(struct log *log, uint32_t piece)
{
    struct catalogue *catalogue = log->unpacked.head;
    if (!catalogue || piece >= MOST_PIECES)
        return false;
    if (catalogue->is_unpacked[piece])
        return true;
    if (catalogue->kept_bytes >= MOST_KEPT_BYTES || !unpack(log, piece))
        return false;
    UNLOCK_HEAD(&log->unpacked);
    if (!atomic_exchange(&catalogue->is_unpacked[piece], true))
        catalogue->kept_bytes += log->pieces.items[piece - 1].size;
    return true;
}
