#include "replaylog/writer.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/random.h>

#include "replaylog/numbering.h"
#include "replaylog/spool.h"

#define BLOB_MAX_SIZE (256UL << 30)
_Static_assert(BLOB_MAX_SIZE / PIECE_SIZE * sizeof(uint32_t) < PLAIN_CHUNK_MAX_SIZE,
               "a blob's list of pieces fits one chunk");

struct log_writer {
    struct spool *spool;
    uint32_t process_count;
    struct numbering pieces, blobs;
};

struct log_writer *log_writer_start(int fd, uint64_t started_at)
{
    struct file_header header = {.magic = FILE_MAGIC, .format = LOG_FORMAT};
    header.started_at = started_at;
    if (getrandom(&header.salt, sizeof(header.salt), GRND_NONBLOCK) < 0)
        header.salt = getpid();
    header.check = file_header_check(&header);
    struct log_writer *writer = allocate(sizeof(*writer));
    writer->spool = spool_start(fd, &header);
    return writer;
}

int log_writer_failure(const struct log_writer *writer)
{
    return spool_failure(writer->spool);
}

int log_writer_finish(struct log_writer *writer, bool complete)
{
    if (complete)
        spool_submit(writer->spool, spool_job_new(CHUNK_COMPLETE, 0, 0));
    int failure = spool_finish(writer->spool);
    numbering_free(&writer->pieces);
    numbering_free(&writer->blobs);
    free(writer);
    return failure;
}

static struct spool_job *job_with(enum chunk_kind kind, uint32_t process, const void *payload,
                                  size_t size)
{
    struct spool_job *job = spool_job_new(kind, process, size);
    if (size)
        memcpy(job->payload, payload, size);
    return job;
}

uint32_t log_writer_add_process(struct log_writer *writer, const struct log_process *start)
{
    struct process_payload fixed = {
        .parent = start->parent,
        .origin = start->origin,
        .parent_time = start->parent_time,
        .pid = start->pid,
        .executable_size = strlen(start->executable) + 1,
    };
    size_t size = sizeof(fixed) + fixed.executable_size + start->command_size;
    ASSERT(size <= PLAIN_CHUNK_MAX_SIZE);
    struct spool_job *job = spool_job_new(CHUNK_PROCESS, 0, size);
    void *next = mempcpy(job->payload, &fixed, sizeof(fixed));
    next = mempcpy(next, start->executable, fixed.executable_size);
    if (start->command_size)
        memcpy(next, start->command, start->command_size);
    spool_submit(writer->spool, job);
    return ++writer->process_count;
}

void log_writer_add_stream(struct log_writer *writer, const struct log_process *process,
                           const void *bytes, size_t size)
{
    ASSERT(size <= STREAM_CHUNK_MAX_SIZE);
    struct spool_job *job = job_with(CHUNK_STREAM, process->id, bytes, size);
    job->header.blocks = process->blocks;
    job->header.threads = process->threads;
    spool_submit(writer->spool, job);
}

void log_writer_end_process(struct log_writer *writer, const struct log_process *process)
{
    struct ending_payload payload = {process->ending, process->ending_code, process->perf_map_blob};
    spool_submit(writer->spool, job_with(CHUNK_ENDING, process->id, &payload, sizeof(payload)));
}

void log_writer_add_warning(struct log_writer *writer, uint32_t process, const char *text)
{
    spool_submit(writer->spool, job_with(CHUNK_WARNING, process, text, strlen(text)));
}

/* Shortens `*size` where the file ends; if to nothing, there is no piece. */
static struct error *add_piece(struct log_writer *writer, int fd, uint64_t offset, size_t *size,
                               uint32_t *piece)
{
    AUTO_FREE struct spool_job *job = spool_job_new(CHUNK_PIECE, 0, *size);
    for (size_t done = 0; done < *size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(fd, job->payload + done, *size - done, (off_t)(offset + done)));
        if (count < 0)
            return error_new("%s", strerror(errno));
        if (count == 0)
            *size = job->header.size = done;
        done += count;
    }
    if (*size && numbering_add(&writer->pieces, job->payload, *size, piece))
        spool_submit(writer->spool, TAKE(job, NULL));
    return NULL;
}

struct error *log_writer_add_blob(struct log_writer *writer, int fd, uint64_t offset,
                                  uint64_t length, bool is_elf, uint32_t *blob)
{
    *blob = 0;
    if (length > BLOB_MAX_SIZE)
        return error_new("it is larger than %lu GB", BLOB_MAX_SIZE >> 30);
    AUTO_FREE struct blob_payload *payload =
        allocate(sizeof(*payload) + howmany(length, PIECE_SIZE) * sizeof(uint32_t));
    payload->is_elf = is_elf;

    size_t count = 0, size = PIECE_SIZE;
    for (uint64_t done = 0; done < length && size == PIECE_SIZE; done += size) {
        if (log_writer_failure(writer))
            return NULL;
        size = MIN(length - done, PIECE_SIZE);
        TRY(add_piece(writer, fd, offset + done, &size, &payload->pieces[count]));
        count += size > 0;
    }
    size_t payload_size = sizeof(*payload) + count * sizeof(uint32_t);
    if (count && numbering_add(&writer->blobs, payload, payload_size, blob))
        spool_submit(writer->spool, job_with(CHUNK_BLOB, 0, payload, payload_size));
    return NULL;
}
