#include "replaylog/writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "replaylog/reader.h"
#include "replaylog/spool.h"

#define BLOB_MAX_SIZE (256UL << 30)
_Static_assert(BLOB_MAX_SIZE / PIECE_SIZE * sizeof(uint32_t) < PLAIN_CHUNK_MAX_SIZE,
               "a blob's list of pieces fits one chunk");

#define SPARSE_MIN_SIZE (16UL << 20)
/* A replay may have to decompress a whole piece for one page. */
#define PIECE_OF_PAGES_SIZE RECORD_MAX_BYTES

struct log_writer {
    struct spool *spool;
    uint32_t process_count;
    struct numbering pieces, blobs, pages;
    ARRAY(struct page_place) page_places; /* That of page n is at index n - 1. */
    struct spool_job *open_piece;         /* The latest, if it has room for more pages. */
    uint32_t open_piece_number;
    struct map copied_pieces; /* By their numbers in the source. */
};

static struct spool_job *job_with(enum chunk_kind kind, uint32_t process, const void *payload,
                                  size_t size)
{
    struct spool_job *job = spool_job_new(kind, process, size);
    if (size)
        memcpy(job->payload, payload, size);
    return job;
}

static struct log_writer *start_file(int fd, uint64_t started_at, uint64_t features)
{
    struct file_header header = {.format = LOG_FORMAT, .started_at = started_at};
    memcpy(header.magic, FILE_MAGIC, sizeof(header.magic));
    if (getrandom(&header.salt, sizeof(header.salt), GRND_NONBLOCK) < 0)
        header.salt = getpid();
    header.check = file_header_check(&header);
    struct log_writer *writer = allocate(sizeof(*writer));
    writer->spool = spool_start(fd, &header);
    struct needs_payload needs = {features, EM_X86_64};
    spool_submit(writer->spool, job_with(CHUNK_NEEDS, 0, &needs, sizeof(needs)));
    return writer;
}

struct log_writer *log_writer_start(int fd, uint64_t started_at)
{
    return start_file(fd, started_at, 0);
}

struct log_writer *log_writer_start_excerpt(int fd, uint64_t started_at)
{
    return start_file(fd, started_at, FEATURE_EXCERPT);
}

void log_writer_note_guarded(struct log_writer *writer, bool is_guarded)
{
    if (is_guarded)
        spool_submit(writer->spool, spool_job_new(CHUNK_GUARDED, 0, 0));
}

void log_writer_note_peers(struct log_writer *writer)
{
    spool_submit(writer->spool, spool_job_new(CHUNK_PEERS, 0, 0));
}

void log_writer_note_apart(struct log_writer *writer)
{
    spool_submit(writer->spool, spool_job_new(CHUNK_APART, 0, 0));
}

int log_writer_failure(const struct log_writer *writer)
{
    return spool_failure(writer->spool);
}

void log_writer_flush(struct log_writer *writer)
{
    spool_flush(writer->spool);
}

int log_writer_finish(struct log_writer *writer, bool complete)
{
    if (complete)
        spool_submit(writer->spool, spool_job_new(CHUNK_COMPLETE, 0, 0));
    int failure = spool_finish(writer->spool);
    numbering_free(&writer->pieces);
    numbering_free(&writer->blobs);
    numbering_free(&writer->pages);
    map_free(&writer->copied_pieces);
    ARRAY_FREE(&writer->page_places);
    free(writer);
    return failure;
}

uint32_t log_writer_add_process(struct log_writer *writer, const struct log_process *start)
{
    bool is_midway = start->origin == PROCESS_MIDWAY;
    struct midway_payload midway = {start->first_block};
    size_t prefix_size = is_midway ? sizeof(midway) : 0;
    bool was_forked = is_midway ? start->was_forked : start->origin == PROCESS_FORKED;
    struct process_payload fixed = {
        .parent = start->parent,
        .origin = was_forked ? PROCESS_FORKED : PROCESS_EXECUTED,
        .parent_time = start->parent_time,
        .pid = start->pid,
        .executable_size = strlen(start->executable) + 1,
    };
    size_t size = prefix_size + sizeof(fixed) + fixed.executable_size + start->command_size;
    ASSERT(size - prefix_size <= PLAIN_CHUNK_MAX_SIZE);
    struct spool_job *job = spool_job_new(is_midway ? CHUNK_MIDWAY : CHUNK_PROCESS, 0, size);
    void *next = mempcpy(job->payload, &midway, prefix_size);
    next = mempcpy(next, &fixed, sizeof(fixed));
    next = mempcpy(next, start->executable, fixed.executable_size);
    if (start->command_size)
        memcpy(next, start->command, start->command_size);
    spool_submit(writer->spool, job);
    return ++writer->process_count;
}

static void close_piece(struct log_writer *writer)
{
    if (writer->open_piece)
        spool_submit(writer->spool, TAKE(writer->open_piece, NULL));
}

struct page_place log_writer_add_page(struct log_writer *writer, const void *content)
{
    uint32_t number;
    if (!numbering_add(&writer->pages, content, RECORD_PAGE_BYTES, &number))
        return writer->page_places.items[number - 1];
    if (!writer->open_piece) {
        writer->open_piece = spool_job_new(CHUNK_PIECE, 0, PIECE_OF_PAGES_SIZE);
        writer->open_piece->header.size = 0;
        writer->open_piece_number = numbering_skip(&writer->pieces);
    }
    struct spool_job *job = writer->open_piece;
    struct page_place place = {writer->open_piece_number, job->header.size};
    memcpy(job->payload + place.offset, content, RECORD_PAGE_BYTES);
    job->header.size += RECORD_PAGE_BYTES;
    ARRAY_PUSH(&writer->page_places, place);
    if (job->header.size == PIECE_OF_PAGES_SIZE)
        close_piece(writer);
    return place;
}

bool log_writer_has_page(const struct log_writer *writer, struct content_hash hash)
{
    return numbering_find(&writer->pages, hash) != 0;
}

void log_writer_add_stream(struct log_writer *writer, const struct log_process *process,
                           const void *bytes, size_t size)
{
    ASSERT(size <= STREAM_CHUNK_MAX_SIZE);
    close_piece(writer);
    struct spool_job *job = job_with(CHUNK_STREAM, process->id, bytes, size);
    job->header.blocks = process->blocks;
    job->header.threads = process->threads;
    spool_submit(writer->spool, job);
}

void log_writer_end_process(struct log_writer *writer, const struct log_process *process)
{
    struct ending_payload payload = {
        process->ending,      process->ending_code, process->perf_map_blob, process->used.user,
        process->used.system, process->ended_at,    process->jitdump_blob,  process->outer_pid,
        process->is_chaotic,  process->chaos_seed,  process->deadlock_time};
    size_t size = process->is_chaotic || process->deadlock_time
                      ? sizeof(payload)
                      : offsetof(struct ending_payload, is_chaotic);
    spool_submit(writer->spool, job_with(CHUNK_ENDING, process->id, &payload, size));
}

void log_writer_settle(struct log_writer *writer, uint64_t stamp)
{
    spool_submit(writer->spool, job_with(CHUNK_SETTLED, 0, &stamp, sizeof(stamp)));
}

void log_writer_add_warning(struct log_writer *writer, uint32_t process, const char *text)
{
    spool_submit(writer->spool, job_with(CHUNK_WARNING, process, text, strlen(text)));
}

/* Takes the job over. */
static uint32_t store_piece(struct log_writer *writer, struct spool_job *job)
{
    uint32_t piece;
    job->key.hash = content_hash_of(job->payload, job->header.size);
    if (numbering_add_hash(&writer->pieces, job->key.hash, &piece))
        spool_submit(writer->spool, job);
    else
        free(job);
    return piece;
}

static uint32_t store_blob(struct log_writer *writer, const struct blob_payload *payload,
                           size_t pieces)
{
    uint32_t blob = 0;
    size_t size = sizeof(*payload) + pieces * sizeof(uint32_t);
    if (pieces && numbering_add(&writer->blobs, payload, size, &blob))
        spool_submit(writer->spool, job_with(CHUNK_BLOB, 0, payload, size));
    return blob;
}

struct source_file {
    int fd;
    bool is_elf;
    const struct piece_cache *cache; /* Or NULL. */
    struct piece_key key;            /* Without a hash. */
};

/* Shortens `*size` where the file ends; if to nothing, there is no piece. */
static struct error *add_piece(struct log_writer *writer, const struct source_file *file,
                               uint64_t offset, size_t *size, uint32_t *piece)
{
    AUTO_FREE struct spool_job *job = spool_job_new(CHUNK_PIECE, 0, *size);
    job->cache = file->cache;
    job->key = file->key;
    for (size_t done = 0; done < *size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(file->fd, job->payload + done, *size - done, (off_t)(offset + done)));
        if (count < 0)
            return error_new("%s", strerror(errno));
        if (count == 0)
            *size = job->header.size = done;
        done += count;
    }
    if (*size)
        *piece = store_piece(writer, TAKE(job, NULL));
    return NULL;
}

/* Databases and runtimes map huge files that are mostly holes, which need not all be read. */
struct holes {
    int fd;         /* With a position of its own; -1 if the file is not worth asking. */
    uint64_t end;   /* Of the latest hole that was found. */
    uint32_t piece; /* The one that is all zeros, once it is known. */
};

static int open_if_sparse(int fd, uint64_t length)
{
    struct stat status;
    if (length < SPARSE_MIN_SIZE || fstat(fd, &status) < 0 ||
        status.st_blocks * S_BLKSIZE >= status.st_size)
        return -1;
    AUTO_FREE char *link = format_text("/proc/self/fd/%d", fd);
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool piece_is_hole(struct holes *holes, uint64_t offset)
{
    if (holes->fd >= 0 && offset >= holes->end) {
        off_t data = lseek(holes->fd, (off_t)offset, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            data = lseek(holes->fd, 0, SEEK_END);
        holes->end = MAX(data, 0);
    }
    return offset + PIECE_SIZE <= holes->end;
}

static struct error *add_blob(struct log_writer *writer, const struct source_file *file,
                              uint64_t offset, uint64_t length, uint32_t *blob)
{
    *blob = 0;
    if (length > BLOB_MAX_SIZE)
        return error_new("it is larger than %lu GB", BLOB_MAX_SIZE >> 30);
    AUTO_FREE struct blob_payload *payload =
        allocate(sizeof(*payload) + howmany(length, PIECE_SIZE) * sizeof(uint32_t));
    payload->is_elf = file->is_elf;

    AUTO_CLOSE int sparse = open_if_sparse(file->fd, length);
    struct holes holes = {.fd = sparse};
    size_t count = 0, size = PIECE_SIZE;
    for (uint64_t done = 0; done < length && size == PIECE_SIZE; done += size) {
        if (log_writer_failure(writer))
            return NULL;
        size = MIN(length - done, PIECE_SIZE);
        bool is_hole = size == PIECE_SIZE && piece_is_hole(&holes, offset + done);
        uint32_t piece = is_hole ? holes.piece : 0;
        if (!piece)
            TRY(add_piece(writer, file, offset + done, &size, &piece));
        if (is_hole)
            holes.piece = piece;
        payload->pieces[count] = piece;
        count += size > 0;
    }
    *blob = store_blob(writer, payload, count);
    return NULL;
}

struct error *log_writer_add_blob(struct log_writer *writer, int fd, uint64_t offset,
                                  uint64_t length, bool is_elf, uint32_t *blob)
{
    return add_blob(writer, &(struct source_file){.fd = fd, .is_elf = is_elf}, offset, length,
                    blob);
}

struct error *log_writer_add_cached_blob(struct log_writer *writer, int fd, uint64_t length,
                                         const struct piece_cache *cache, uint32_t *blob)
{
    struct source_file file = {.fd = fd, .is_elf = true};
    struct stat status;
    if (fstat(fd, &status) == 0) {
        file.cache = cache;
        file.key = (struct piece_key){.device = status.st_dev, .inode = status.st_ino};
    }
    return add_blob(writer, &file, 0, length, blob);
}

/* As it is stored, since compressing it again would take most of the time. */
static struct error *copy_piece(struct log_writer *writer, const struct log *source, uint32_t piece)
{
    const struct chunk_place *place = &source->pieces.items[piece - 1];
    AUTO_FREE struct spool_job *job = spool_job_new(CHUNK_PIECE, 0, place->size);
    if (!place->stored_size)
        return reader_damage(source, place->offset, "a chunk cannot be decompressed");
    TRY(reader_load_stored(source, place, job->payload));
    job->header.stored_size = place->stored_size;
    spool_submit(writer->spool, TAKE(job, NULL));
    map_put(&writer->copied_pieces, piece, numbering_skip(&writer->pieces));
    return NULL;
}

struct error *log_writer_copy_blob(struct log_writer *writer, struct log *source, uint32_t original,
                                   uint32_t *blob)
{
    TRY(log_read_blob(source, original, 0, NULL, 0));
    struct log_blob whole = log_contents(source)->blobs[original - 1];
    size_t count = howmany(whole.size, PIECE_SIZE);
    AUTO_FREE struct blob_payload *payload = allocate(sizeof(*payload) + count * sizeof(uint32_t));
    payload->is_elf = whole.is_elf;
    close_piece(writer);
    for (size_t index = 0; index < count && !log_writer_failure(writer); index++) {
        uint32_t piece = source->blob_payloads.items[original - 1]->pieces[index];
        if (!map_get(&writer->copied_pieces, piece))
            TRY(copy_piece(writer, source, piece));
        payload->pieces[index] = map_get(&writer->copied_pieces, piece);
    }
    *blob = store_blob(writer, payload, count);
    return NULL;
}

struct error *log_writer_copy_packs(struct log_writer *writer, struct log *source)
{
    ARRAY_FOR_EACH(pack, &source->packs.all) {
        uint32_t blob;
        TRY(log_writer_copy_blob(writer, source, pack->blob, &blob));
        struct pack_payload copy = {pack->table_offset, blob};
        spool_submit(writer->spool, job_with(CHUNK_PACK, 0, &copy, sizeof(copy)));
    }
    return NULL;
}
