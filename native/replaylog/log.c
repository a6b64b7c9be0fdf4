/* Opens a recording: hops from one chunk header to the next and builds the index. */
#include <elf.h>
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "replaylog/index.h"
#include "replaylog/reader.h"

/* One chunk on its way into the index. */
struct chunk {
    struct chunk_header header;
    struct chunk_place place;
    void *payload; /* Of a plain chunk, with a null byte after it. The index may take it. */
};

static struct process_index *running_process(struct log *log, uint32_t id)
{
    if (!log_process(log, id) || log->process_indexes.items[id - 1].ended)
        return NULL;
    return &log->process_indexes.items[id - 1];
}

static bool add_process(struct log *log, struct chunk *chunk, const struct midway_payload *midway)
{
    size_t skipped = midway ? sizeof(*midway) : 0;
    if (chunk->header.size < skipped + sizeof(struct process_payload))
        return false;
    const struct process_payload *payload = (void *)((char *)chunk->payload + skipped);
    size_t texts_size = chunk->header.size - skipped - sizeof(*payload);
    if (payload->executable_size == 0 || payload->executable_size > texts_size ||
        payload->texts[payload->executable_size - 1] || payload->texts[texts_size - 1])
        return false;
    if (payload->parent > log->processes.count || payload->origin > PROCESS_FORKED)
        return false;
    if (midway ? midway->first_block == 0 || midway->first_block > INT64_MAX
               : payload->origin == PROCESS_FORKED && !payload->parent)
        return false;

    struct log_process process = {
        .id = log->processes.count + 1,
        .parent = payload->parent,
        .origin = midway ? PROCESS_MIDWAY : payload->origin,
        .was_forked = payload->origin == PROCESS_FORKED,
        .first_block = midway ? midway->first_block : 1,
        .parent_time = payload->parent_time,
        .pid = payload->pid,
        .outer_pid = payload->pid,
        .executable = payload->texts,
        .command = payload->texts + payload->executable_size,
        .command_size = texts_size - payload->executable_size,
        .threads = 1,
        .ending = ENDING_CUT_SHORT,
    };
    ARRAY_PUSH(&log->processes, memcpy(allocate(sizeof(process)), &process, sizeof(process)));
    ARRAY_PUSH(&log->process_indexes,
               (struct process_index){.payload = TAKE(chunk->payload, NULL)});
    return true;
}

static bool index_process(struct log *log, struct chunk *chunk)
{
    return add_process(log, chunk, NULL);
}

static bool index_midway(struct log *log, struct chunk *chunk)
{
    return add_process(log, chunk, chunk->payload);
}

static bool index_stream(struct log *log, struct chunk *chunk)
{
    struct process_index *index = running_process(log, chunk->header.process);
    if (!index)
        return false;
    struct log_process *process = log->processes.items[chunk->header.process - 1];
    if (chunk->header.blocks < process->blocks || chunk->header.blocks > INT64_MAX ||
        (chunk->header.blocks && chunk->header.blocks < process->first_block))
        return false;
    log->contents.total_blocks += chunk->header.blocks - process->blocks;
    process->blocks = chunk->header.blocks;
    process->unchecked_blocks = 0;
    process->threads = chunk->header.threads;
    process->stored_size += sizeof(chunk->header) + chunk->header.stored_size;
    if (chunk->header.size)
        ARRAY_PUSH(&index->stream, chunk->place);
    return true;
}

static bool index_ending(struct log *log, struct chunk *chunk)
{
    const struct ending_payload *payload = chunk->payload;
    struct process_index *index = running_process(log, chunk->header.process);
    bool has_seed = chunk->header.size == sizeof(*payload);
    bool has_pid = has_seed || chunk->header.size == offsetof(struct ending_payload, is_chaotic);
    bool has_dump = has_pid || chunk->header.size == offsetof(struct ending_payload, outer_pid);
    bool has_stamp =
        has_dump || chunk->header.size == offsetof(struct ending_payload, jitdump_blob);
    bool has_times = has_stamp || chunk->header.size == offsetof(struct ending_payload, ended_at);
    bool is_whole = has_times || chunk->header.size == offsetof(struct ending_payload, user_time);
    if (!index || !is_whole || payload->ending > ENDING_LEFT_RUNNING ||
        payload->perf_map_blob > log->blobs.count ||
        (has_dump && payload->jitdump_blob > log->blobs.count))
        return false;
    struct log_process *process = log->processes.items[chunk->header.process - 1];
    process->ending = payload->ending;
    process->ending_code = payload->code;
    process->perf_map_blob = payload->perf_map_blob;
    if (has_times)
        process->used = (struct processor_time){payload->user_time, payload->system_time};
    if (has_stamp)
        process->ended_at = payload->ended_at;
    if (has_dump)
        process->jitdump_blob = payload->jitdump_blob;
    if (has_pid && payload->outer_pid)
        process->outer_pid = payload->outer_pid;
    if (has_seed) {
        process->is_chaotic = payload->is_chaotic;
        process->chaos_seed = payload->chaos_seed;
        process->deadlock_time = payload->deadlock_time;
    }
    index->ended = true;
    return true;
}

static bool index_piece(struct log *log, struct chunk *chunk)
{
    if (chunk->header.size == 0)
        return false;
    ARRAY_PUSH(&log->pieces, chunk->place);
    log->contents.blobs_stored_size += sizeof(chunk->header) + chunk->header.stored_size;
    return true;
}

static bool index_blob(struct log *log, struct chunk *chunk)
{
    const struct blob_payload *payload = chunk->payload;
    if (chunk->header.size <= sizeof(*payload) || chunk->header.size % sizeof(uint32_t))
        return false;
    size_t count = (chunk->header.size - sizeof(*payload)) / sizeof(uint32_t);
    struct log_blob blob = {.is_elf = payload->is_elf};
    for (size_t index = 0; index < count; index++) {
        uint32_t piece = payload->pieces[index];
        if (piece == 0 || piece > log->pieces.count || blob.size % PIECE_SIZE)
            return false;
        blob.size += log->pieces.items[piece - 1].size;
    }
    ARRAY_PUSH(&log->blobs, blob);
    ARRAY_PUSH(&log->blob_payloads, TAKE(chunk->payload, NULL));
    log->contents.blobs_stored_size += sizeof(chunk->header) + chunk->header.stored_size;
    return true;
}

static bool index_warning(struct log *log, struct chunk *chunk)
{
    if (chunk->header.process > log->processes.count)
        return false;
    ARRAY_PUSH(&log->warnings,
               (struct log_warning){chunk->header.process, TAKE(chunk->payload, NULL)});
    return true;
}

static bool index_complete(struct log *log, struct chunk *chunk)
{
    (void)chunk;
    ARRAY_FOR_EACH(process, &log->processes) {
        if ((*process)->ending == ENDING_CUT_SHORT)
            return false;
    }
    log->contents.complete = true;
    return true;
}

static bool index_pack(struct log *log, struct chunk *chunk)
{
    const struct pack_payload *payload = chunk->payload;
    size_t count = log->packs.all.count;
    if (chunk->header.size != sizeof(*payload) || payload->blob > log->blobs.count ||
        payload->blob <= (count ? log->packs.all.items[count - 1].blob : 0))
        return false;
    uint64_t size = log->blobs.items[payload->blob - 1].size;
    ARRAY_PUSH(&log->packs.all, *payload);
    const uint32_t *pieces = log->blob_payloads.items[payload->blob - 1]->pieces;
    uint64_t stored = sizeof(chunk->header) + sizeof(struct blob_payload);
    for (uint64_t at = 0; at < size; at += PIECE_SIZE)
        stored += sizeof(chunk->header) + sizeof(*pieces) +
                  log->pieces.items[pieces[at / PIECE_SIZE] - 1].stored_size;
    log->packs.stored_size += stored;
    log->contents.blobs_stored_size -= MIN(stored, log->contents.blobs_stored_size);
    return payload->table_offset <= size;
}

static bool index_settled(struct log *log, struct chunk *chunk)
{
    if (chunk->header.size != sizeof(uint64_t))
        return false;
    log->contents.settled_stamp = *(const uint64_t *)chunk->payload;
    return true;
}

static bool index_guarded(struct log *log, struct chunk *chunk)
{
    (void)chunk;
    log->contents.is_guarded = true;
    return true;
}

static bool index_peers(struct log *log, struct chunk *chunk)
{
    (void)chunk;
    log->contents.has_only_peers |= !log->processes.count;
    return true;
}

static bool index_apart(struct log *log, struct chunk *chunk)
{
    (void)chunk;
    log->contents.has_only_peers = false;
    sparse_file_close(&log->unpacked);
    return true;
}

static bool index_needs(struct log *log, struct chunk *chunk)
{
    const struct needs_payload *needs = chunk->payload;
    if (chunk->header.size != sizeof(*needs))
        return false;
    log->contents.is_excerpt = needs->features & FEATURE_EXCERPT;
    return true;
}

static struct error *check_needs(const struct log *log, const struct needs_payload *needs)
{
    if (needs->machine != EM_X86_64)
        return error_new("%s was recorded on another kind of processor than x86-64", log->name);
    if (needs->features & ~KNOWN_FEATURES)
        return error_new("%s uses features that this usample lacks; read it with a newer usample",
                         log->name);
    return NULL;
}

static const struct chunk_rule {
    bool (*index)(struct log *log, struct chunk *chunk); /* False if it makes no sense. */
    size_t max_size;
    bool is_plain; /* Not compressed, and read on opening. */
} rules[] = {
    [CHUNK_PROCESS] = {index_process, PLAIN_CHUNK_MAX_SIZE, true},
    [CHUNK_STREAM] = {index_stream, STREAM_CHUNK_MAX_SIZE, false},
    [CHUNK_ENDING] = {index_ending, sizeof(struct ending_payload), true},
    [CHUNK_PIECE] = {index_piece, PIECE_SIZE, false},
    [CHUNK_BLOB] = {index_blob, PLAIN_CHUNK_MAX_SIZE, true},
    [CHUNK_WARNING] = {index_warning, PLAIN_CHUNK_MAX_SIZE, true},
    [CHUNK_COMPLETE] = {index_complete, 0, true},
    [CHUNK_NEEDS] = {index_needs, sizeof(struct needs_payload), true},
    [CHUNK_MIDWAY] = {index_midway, PLAIN_CHUNK_MAX_SIZE, true},
};

/* NULL for an impossible kind. */
static const struct chunk_rule *rule_for(uint32_t kind)
{
    static const struct chunk_rule pack = {index_pack, sizeof(struct pack_payload), true};
    static const struct chunk_rule passed_over = {NULL, PLAIN_CHUNK_MAX_SIZE, false};
    static const struct chunk_rule settled = {index_settled, sizeof(uint64_t), true};
    static const struct chunk_rule guarded = {index_guarded, 0, true};
    static const struct chunk_rule peers = {index_peers, 0, true};
    static const struct chunk_rule apart = {index_apart, 0, true};
    if (kind == CHUNK_APART)
        return &apart;
    if (kind == CHUNK_PEERS)
        return &peers;
    if (kind == CHUNK_GUARDED)
        return &guarded;
    if (kind == CHUNK_SETTLED)
        return &settled;
    if (kind & CHUNK_OPTIONAL)
        return kind == CHUNK_PACK ? &pack : &passed_over;
    return kind && kind < COUNT_OF(rules) ? &rules[kind] : NULL;
}

static bool follows_its_rule(const struct chunk_header *header)
{
    const struct chunk_rule *rule = rule_for(header->kind);
    return rule && header->size <= rule->max_size && header->stored_size <= header->size &&
           (!rule->is_plain || header->stored_size == header->size);
}

static struct error *index_chunk(struct log *log, const struct chunk_header *header,
                                 uint64_t offset)
{
    struct chunk chunk = {
        .header = *header,
        .place = {offset + sizeof(*header), header->size, header->stored_size,
                  header->payload_check},
    };
    const struct chunk_rule *rule = rule_for(header->kind);
    struct error *error = NULL;
    if (rule->is_plain) {
        chunk.payload = allocate(header->size + 1);
        error = reader_load(log, &chunk.place, chunk.payload);
    }
    if (!error && rule->index && !rule->index(log, &chunk))
        error = reader_damage(log, offset, "a chunk does not fit those before it");
    if (!error && header->kind == CHUNK_NEEDS)
        error = check_needs(log, chunk.payload);
    free(chunk.payload);
    return error;
}

/* A cut is told from damage by the header's own checksum: only a sound header may promise more
 * bytes than the file has. */
static struct error *index_chunks(struct log *log)
{
    uint64_t offset = log->indexed_size, end = log->contents.file_size;
    struct chunk_header header;
    while (!log->contents.complete && end - offset >= sizeof(header)) {
        TRY(reader_read(log, offset, &header, sizeof(header)));
        if (header.check != chunk_header_check(&header, log->file_check, offset))
            return reader_damage(log, offset, "a chunk header fails its checksum");
        if (!follows_its_rule(&header))
            return reader_damage(log, offset, "a chunk has an impossible kind or size");
        if (end - offset - sizeof(header) < header.stored_size)
            break;
        TRY(index_chunk(log, &header, offset));
        log->indexed_size = offset += sizeof(header) + header.stored_size;
    }
    if (log->contents.complete && offset != end)
        return reader_damage(log, offset, "there is data after the end of the recording");
    return NULL;
}

static struct error *read_file_size(struct log *log)
{
    struct stat status;
    if (fstat(log->fd, &status) < 0)
        return error_from_errno("cannot read %s", log->name);
    if (!S_ISREG(status.st_mode))
        return error_new("%s is not a recording: it is %s", log->name,
                         S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
    if ((uint64_t)status.st_size < log->contents.file_size)
        return error_new(HAS_SHRUNK, log->name);
    log->contents.file_size = status.st_size;
    return NULL;
}

static struct error *read_file_header(struct log *log, struct file_header *header)
{
    TRY(read_file_size(log));
    uint64_t size = log->contents.file_size;
    if (size == 0)
        return error_new("%s is not a recording: it is empty", log->name);

    TRY(reader_read(log, 0, header, size < sizeof(*header) ? size : sizeof(*header)));
    if (memcmp(header->magic, INDEX_MAGIC, sizeof(header->magic)) == 0)
        return error_new("%s is an index; name its recording, and it is used", log->name);
    if (memcmp(header->magic, FILE_MAGIC, sizeof(header->magic)) != 0)
        return error_new("%s is not a recording; make one with `usample record`", log->name);
    if (size < sizeof(*header))
        return error_new("%s is cut short inside its header, so nothing can be read", log->name);
    bool is_sound = header->check == file_header_check(header);
    if (header->format > LOG_FORMAT)
        return error_new("%s is %sof format %u, newer than this usample's format %u; "
                         "read it with a newer usample",
                         log->name, is_sound ? "" : "damaged, or ", header->format, LOG_FORMAT);
    if (!is_sound || header->format == 0)
        return reader_damage(log, 0, "the header fails its checksum");
    log->contents.format = header->format;
    log->contents.started_at = header->started_at;
    log->file_check = header->check;
    log->indexed_size = sizeof(*header);
    return NULL;
}

struct error *log_extend_to(struct log *log, uint64_t size)
{
    log->contents.file_size = MAX(log->contents.file_size, size);
    struct error *error = index_chunks(log);
    log->contents.processes = (const struct log_process *const *)log->processes.items;
    log->contents.process_count = log->processes.count;
    log->contents.blobs = log->blobs.items;
    log->contents.blob_count = log->blobs.count;
    log->contents.warnings = log->warnings.items;
    log->contents.warning_count = log->warnings.count;
    return error;
}

struct error *log_extend(struct log *log)
{
    return read_file_size(log) ?: log_extend_to(log, 0);
}

struct error *log_open_descriptor(int fd, const char *name, struct log **out)
{
    struct log *log = allocate(sizeof(*log));
    log->fd = fd;
    log->name = format_text("%s", name);
    struct error *error = read_file_header(log, &(struct file_header){0}) ?: log_extend(log);
    if (error)
        log_close(log);
    *out = error ? NULL : log;
    return error;
}

struct error *log_open(const char *path, struct log **out)
{
    /* Without O_NONBLOCK, a FIFO would wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_from_errno("cannot open %s", path);
    return log_open_descriptor(fd, path, out);
}

void log_close(struct log *log)
{
    if (!log)
        return;
    ARRAY_FOR_EACH(index, &log->process_indexes) {
        free(index->payload);
        ARRAY_FREE(&index->stream);
        ARRAY_FREE(&index->seek_points);
    }
    ARRAY_FOR_EACH(process, &log->processes)
        free(*process);
    ARRAY_FOR_EACH(payload, &log->blob_payloads)
        free(*payload);
    ARRAY_FOR_EACH(warning, &log->warnings)
        free((char *)warning->text);
    ARRAY_FOR_EACH(file, &log->packs.files)
        free((char *)file->name);
    ARRAY_FREE(&log->packs.files);
    ARRAY_FREE(&log->packs.all);
    map_free(&log->packs.numbers);
    for (size_t slot = 0; slot < PIECE_CACHE_SLOTS; slot++)
        free(log->cache[slot].content);
    ARRAY_FREE(&log->processes);
    ARRAY_FREE(&log->process_indexes);
    ARRAY_FREE(&log->blobs);
    ARRAY_FREE(&log->blob_payloads);
    ARRAY_FREE(&log->pieces);
    ARRAY_FREE(&log->warnings);
    log_close_index(log);
    decompression_free(&log->decompression);
    close(log->fd);
    free(log->name);
    free(log);
}

int log_descriptor(const struct log *log)
{
    return log->fd;
}

const struct log_contents *log_contents(const struct log *log)
{
    return &log->contents;
}

const struct log_process *log_process(const struct log *log, uint32_t id)
{
    return id >= 1 && id <= log->processes.count ? log->processes.items[id - 1] : NULL;
}
