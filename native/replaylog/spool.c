#include "replaylog/spool.h"

#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <zstd.h>

#include "support/clock.h"
#include "support/memory.h"

#define QUEUE_LIMIT (128UL << 20)

/* Compressing costs the program little while it runs, so the level falls only when somebody waits,
 * or soon will: for the end of the file, or for room in the queue. */
#define USUAL_LEVEL 1
#define FINISHING_LEVEL (-3)
#define HURRIED_LEVEL (-20)
#define HURRY_BACKLOG (16UL << 20)

/* After files of this size, memory goes back to the system once the queue has been empty for a
 * moment. */
#define TRIM_BACKLOG (4UL << 20)
#define TRIM_DELAY (5 * MILLISECOND)

struct spool {
    int fd;
    uint64_t file_check, offset;
    _Atomic int failure;
    ZSTD_CCtx *compressor;
    uint8_t *frame; /* A chunk header and a compressed payload. */

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct spool_job *first, **end;
    size_t backlog;
    size_t stream_backlog; /* The part that is records. Mapped files come in bursts. */
    bool should_trim, is_writing;
    bool is_finishing;
};

static void append(struct spool *spool, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !spool->failure;) {
        ssize_t count = write(spool->fd, (const char *)bytes + done, size - done);
        if (count > 0)
            done += count;
        else if (count == 0 || errno != EINTR)
            spool->failure = count ? errno : ENOSPC;
    }
    spool->offset += size;
}

/* Returns the size in the frame, or 0 to store the payload as it is. */
static size_t compress(struct spool *spool, const struct spool_job *job, int level)
{
    const struct chunk_header *header = &job->header;
    if ((header->kind != CHUNK_STREAM && header->kind != CHUNK_PIECE) || header->size == 0)
        return 0;
    const struct piece_cache *cache = job->cache;
    uint8_t *out = spool->frame + sizeof(*header);
    size_t size = cache ? cache->find(cache->owner, &job->key, out, header->size - 1) : 0;
    if (size)
        return size;
    /* What is kept sets the size of every later recording. */
    bool is_kept = cache && level != HURRIED_LEVEL;
    size = ZSTD_compressCCtx(spool->compressor, out, header->size - 1, job->payload, header->size,
                             is_kept ? USUAL_LEVEL : level);
    if (ZSTD_isError(size))
        return 0;
    if (is_kept)
        cache->keep(cache->owner, &job->key, out, size);
    return size;
}

static void write_job(struct spool *spool, struct spool_job *job, int level)
{
    if (spool->failure)
        return;
    size_t compressed_size = job->header.stored_size ? 0 : compress(spool, job, level);
    struct chunk_header *header = &job->header;
    if (compressed_size)
        header = memcpy(spool->frame, header, sizeof(*header));
    header->stored_size = compressed_size ?: header->stored_size ?: header->size;
    header->payload_check = payload_check(header + 1, header->stored_size);
    header->check = chunk_header_check(header, spool->file_check, spool->offset);
    append(spool, header, sizeof(*header) + header->stored_size);
}

_Static_assert(offsetof(struct spool_job, payload) ==
                   offsetof(struct spool_job, header) + sizeof(struct chunk_header),
               "a job holds a chunk as it is in the file");

static int choose_level(const struct spool *spool)
{
    if (spool->is_finishing)
        return spool->backlog > HURRY_BACKLOG ? HURRIED_LEVEL : FINISHING_LEVEL;
    bool is_filling =
        spool->stream_backlog > HURRY_BACKLOG || spool->backlog > QUEUE_LIMIT - HURRY_BACKLOG;
    return is_filling ? HURRIED_LEVEL : USUAL_LEVEL;
}

static size_t stream_bytes(const struct spool_job *job)
{
    return job->header.kind == CHUNK_STREAM ? job->header.size : 0;
}

static void wait_for_job(struct spool *spool)
{
    if (!spool->should_trim) {
        pthread_cond_wait(&spool->changed, &spool->lock);
        return;
    }
    uint64_t due = clock_now(CLOCK_MONOTONIC) + TRIM_DELAY;
    struct timespec deadline = {(time_t)(due / SECOND), (long)(due % SECOND * 1000)};
    if (pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &deadline) !=
        ETIMEDOUT)
        return;
    spool->should_trim = false;
    pthread_mutex_unlock(&spool->lock);
    malloc_trim(0);
    pthread_mutex_lock(&spool->lock);
}

static void *write_queue(void *argument)
{
    struct spool *spool = argument;
    pthread_mutex_lock(&spool->lock);
    while (spool->first || !spool->is_finishing) {
        struct spool_job *job = spool->first;
        if (!job) {
            wait_for_job(spool);
            continue;
        }
        spool->first = job->next;
        if (!spool->first)
            spool->end = &spool->first;
        int level = choose_level(spool);
        spool->should_trim |= spool->backlog - spool->stream_backlog > TRIM_BACKLOG;
        spool->stream_backlog -= stream_bytes(job);
        spool->backlog -= sizeof(*job) + job->header.size;
        spool->is_writing = true;
        pthread_cond_signal(&spool->changed);
        pthread_mutex_unlock(&spool->lock);
        write_job(spool, job, level);
        free(job);
        pthread_mutex_lock(&spool->lock);
        spool->is_writing = false;
        if (!spool->first)
            pthread_cond_signal(&spool->changed);
    }
    pthread_mutex_unlock(&spool->lock);
    return NULL;
}

struct spool *spool_resume(int fd, uint64_t file_check, uint64_t offset)
{
    struct spool *spool = allocate(sizeof(*spool));
    spool->fd = fd;
    spool->file_check = file_check;
    spool->offset = offset;
    spool->compressor = ZSTD_createCCtx();
    ASSERT(spool->compressor);
    spool->frame = reallocate(NULL, sizeof(struct chunk_header) + STREAM_CHUNK_MAX_SIZE, 1);
    spool->end = &spool->first;
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->changed, NULL);
    spool->has_thread = pthread_create(&spool->thread, NULL, write_queue, spool) == 0;
    return spool;
}

struct spool *spool_start(int fd, const struct file_header *header)
{
    struct spool *spool = spool_resume(fd, header->check, 0);
    append(spool, header, sizeof(*header));
    return spool;
}

struct spool_job *spool_job_new(enum chunk_kind kind, uint32_t process, size_t size)
{
    struct spool_job *job = reallocate(NULL, sizeof(*job) + size, 1);
    *job = (struct spool_job){.header = {.kind = kind, .process = process, .size = size}};
    return job;
}

void spool_submit(struct spool *spool, struct spool_job *job)
{
    if (!spool->has_thread) {
        write_job(spool, job, FINISHING_LEVEL);
        free(job);
        return;
    }
    pthread_mutex_lock(&spool->lock);
    while (spool->backlog > QUEUE_LIMIT)
        pthread_cond_wait(&spool->changed, &spool->lock);
    spool->backlog += sizeof(*job) + job->header.size;
    spool->stream_backlog += stream_bytes(job);
    *spool->end = job;
    spool->end = &job->next;
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_signal(&spool->changed);
}

void spool_flush(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    while (spool->first || spool->is_writing)
        pthread_cond_wait(&spool->changed, &spool->lock);
    pthread_mutex_unlock(&spool->lock);
}

int spool_failure(const struct spool *spool)
{
    return spool->failure;
}

int spool_finish(struct spool *spool)
{
    if (spool->has_thread) {
        pthread_mutex_lock(&spool->lock);
        spool->is_finishing = true;
        pthread_mutex_unlock(&spool->lock);
        pthread_cond_signal(&spool->changed);
        pthread_join(spool->thread, NULL);
    }
    /* A network file system may report a full disk only now. */
    if (close(spool->fd) < 0 && !spool->failure)
        spool->failure = errno;
    int failure = spool->failure;
    pthread_cond_destroy(&spool->changed);
    pthread_mutex_destroy(&spool->lock);
    ZSTD_freeCCtx(spool->compressor);
    free(spool->frame);
    free(spool);
    return failure;
}
