/* Reads all of a hostile recording. The input is a list of chunks, which are given right checksums
 * here so that they reach the code behind those. */
#include <sanitizer/asan_interface.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <zstd.h>

#include "replaylog/chunks.h"
#include "replaylog/log.h"
#include "support/memory.h"

#define MAX_CHUNKS 64

enum twist {
    TWIST_COMPRESS = 1 << 0,
    TWIST_FILL_PIECE = 1 << 1,  /* Pads the payload with zeros to the size of a whole piece. */
    TWIST_OTHER_SIZE = 1 << 2,  /* The header's size is `size_lie`. */
    TWIST_WRONG_CHECK = 1 << 3, /* Of the payload. */
};

/* Its payload follows. */
struct chunk_recipe {
    uint8_t kind, process, twists, size, blocks, size_lie;
};

static void append_chunk(int fd, uint64_t file_check, const struct chunk_recipe *recipe,
                         const uint8_t *bytes)
{
    size_t size = recipe->twists & TWIST_FILL_PIECE ? PIECE_SIZE : recipe->size;
    AUTO_FREE uint8_t *payload = memcpy(allocate(size), bytes, recipe->size);
    struct chunk_header header = {recipe->kind, recipe->process, size, size,
                                  .blocks = recipe->blocks};
    if (recipe->twists & TWIST_COMPRESS) {
        AUTO_FREE uint8_t *plain = TAKE(payload, allocate(ZSTD_compressBound(size)));
        header.stored_size = ZSTD_compress(payload, ZSTD_compressBound(size), plain, size, 1);
    }
    if (recipe->twists & TWIST_OTHER_SIZE)
        header.size = (recipe->size_lie % 16U) << (recipe->size_lie / 16 * 2);
    header.payload_check = payload_check(payload, header.stored_size);
    header.payload_check += recipe->twists & TWIST_WRONG_CHECK;
    header.check = chunk_header_check(&header, file_check, lseek(fd, 0, SEEK_CUR));
    ASSERT(write(fd, &header, sizeof(header)) == sizeof(header));
    ASSERT(write(fd, payload, header.stored_size) == header.stored_size);
}

static int make_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("fuzz", 0);
    struct file_header header = {.magic = FILE_MAGIC, .format = LOG_FORMAT};
    header.check = file_header_check(&header);
    ASSERT(write(fd, &header, sizeof(header)) == sizeof(header));
    for (int count = 0; count < MAX_CHUNKS && size >= sizeof(struct chunk_recipe); count++) {
        const struct chunk_recipe *recipe = (const struct chunk_recipe *)data;
        size_t used = sizeof(*recipe) + recipe->size;
        if (used > size)
            break;
        append_chunk(fd, header.check, recipe, data + sizeof(*recipe));
        data += used;
        size -= used;
    }
    ASSERT(write(fd, data, size) == (ssize_t)size);
    return fd;
}

static void touch(const void *bytes, size_t size)
{
    ASSERT(!__asan_region_is_poisoned((void *)bytes, size));
}

static void read_process(struct log *log, const struct log_process *process)
{
    touch(process->executable, strlen(process->executable));
    touch(process->command, process->command_size);
    ASSERT(process->parent < process->id);
    ASSERT(process->perf_map_blob <= log_contents(log)->blob_count);
    struct log_stream *stream;
    ASSERT(!log_stream_open(log, process->id, &stream));
    struct error *error;
    struct record record;
    for (bool ended; !(error = log_stream_next(stream, &record, &ended)) && !ended;) {
        ASSERT(record.kind < RECORD_KIND_COUNT && record.size <= RECORD_MAX_BYTES);
        if (record.size)
            touch(record.bytes, record.size);
    }
    error_free(error);
    log_stream_close(stream);
}

static void read_blob(struct log *log, uint32_t blob, uint64_t size)
{
    AUTO_FREE uint8_t *buffer = allocate(size);
    error_free(log_read_blob(log, blob, 0, buffer, size));
    error_free(log_read_blob(log, blob, size / 2, buffer, size - size / 2));
}

static void read_file(int fd)
{
    struct log *log;
    struct error *error = log_open_descriptor(fd, "fuzz", &log);
    if (error) {
        error_free(error);
        return;
    }
    const struct log_contents *contents = log_contents(log);
    for (size_t index = 0; index < contents->process_count; index++)
        read_process(log, &contents->processes[index]);
    for (size_t index = 0; index < contents->blob_count; index++)
        read_blob(log, index + 1, MIN(contents->blobs[index].size, 4 * PIECE_SIZE));
    for (size_t index = 0; index < contents->warning_count; index++)
        touch(contents->warnings[index].text, strlen(contents->warnings[index].text));
    log_close(log);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_file(make_file(data, size));
    int raw = memfd_create("fuzz", 0);
    ASSERT(write(raw, data, size) == (ssize_t)size);
    read_file(raw);
    return 0;
}
