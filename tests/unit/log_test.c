#include "recordings.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/param.h>

#include "replaylog/chunks.h"
#include "replaylog/writer.h"

enum {
    TICK_COUNT = 40,
    STREAM_STEP = 50,
    SMALL_BLOB_SIZE = 300
};

static uint32_t add_blob(struct log_writer *writer, const void *content, size_t size)
{
    AUTO_CLOSE int fd = file_with(content, size);
    uint32_t blob;
    assert_succeeds(log_writer_add_blob(writer, fd, 0, size + PIECE_SIZE, false, &blob));
    return blob;
}

/* One tick for each block, in chunks that end inside records. */
static void add_ticks(struct log_writer *writer, struct log_process *process)
{
    uint8_t data[TICK_COUNT * RECORD_MAX_HEAD];
    struct record_clock clock = {0};
    size_t size = 0, written = 0;
    for (uint64_t time = 1; time <= TICK_COUNT; time++) {
        size +=
            record_encode(&(struct record){RECORD_HEARTBEAT, .time = time}, &clock, data + size);
        if (size - written > STREAM_STEP) {
            process->blocks = time - 1;
            log_writer_add_stream(writer, process, data + written, size - 1 - written);
            written = size - 1;
        }
    }
    process->blocks = TICK_COUNT;
    log_writer_add_stream(writer, process, data + written, size - written);
}

/* Holds every kind of chunk. */
static int small_recording(void)
{
    int fd = file_with("", 0);
    struct log_writer *writer = log_writer_start(dup(fd), 1234);
    struct log_process process = {.pid = 77, .executable = "/bin/ls", .threads = 3};
    process.command = "ls\0-l";
    process.command_size = sizeof("ls\0-l");
    process.id = log_writer_add_process(writer, &process);
    process.perf_map_blob = add_blob(writer, (char[SMALL_BLOB_SIZE]){0}, SMALL_BLOB_SIZE);
    add_ticks(writer, &process);
    log_writer_add_warning(writer, process.id, "careful");
    process.ending = ENDING_EXITED;
    process.ending_code = 7;
    log_writer_end_process(writer, &process);
    assert_int_equal(log_writer_finish(writer, true), 0);
    return fd;
}

static struct error *check_ticks(struct log *log, const struct log_process *process)
{
    struct log_cursor cursor = {.log = log, .process = process->id};
    uint64_t time = 0;
    while (log_cursor_next(&cursor))
        assert_int_equal(cursor.record.time, ++time);
    struct error *error = log_cursor_close(&cursor);
    assert_true(error || time >= process->blocks);
    return error;
}

/* Opens a version of the small recording, and checks all that it lists. */
static struct error *read_all(const void *content, size_t size, bool *complete)
{
    struct log *log;
    TRY(log_open_descriptor(file_with(content, size), "test", &log));
    const struct log_contents *contents = log_contents(log);
    *complete = contents->complete;
    struct error *error = contents->process_count ? check_ticks(log, contents->processes[0]) : NULL;
    char blob[SMALL_BLOB_SIZE] = {0};
    if (!error && contents->blob_count)
        error = log_read_blob(log, 1, 0, blob, sizeof(blob));
    assert_true(error || memcmp(blob, (char[SMALL_BLOB_SIZE]){0}, sizeof(blob)) == 0);
    log_close(log);
    return error;
}

static void what_was_written_is_read(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = small_recording();
    struct log *log = opened(fd);
    const struct log_contents *contents = log_contents(log);
    assert_true(contents->complete);
    assert_int_equal(contents->started_at, 1234);
    assert_int_equal(contents->process_count, 1);
    const struct log_process *process = contents->processes[0];
    assert_string_equal(process->executable, "/bin/ls");
    assert_int_equal(process->command_size, sizeof("ls\0-l"));
    assert_memory_equal(process->command, "ls\0-l", process->command_size);
    assert_int_equal(process->pid, 77);
    assert_int_equal(process->blocks, TICK_COUNT);
    assert_int_equal(process->threads, 3);
    assert_int_equal(process->ending, ENDING_EXITED);
    assert_int_equal(process->ending_code, 7);
    assert_int_equal(contents->blobs[process->perf_map_blob - 1].size, SMALL_BLOB_SIZE);
    assert_string_equal(contents->warnings[0].text, "careful");
    assert_succeeds(check_ticks(log, process));
    log_close(log);
}

static void a_file_cut_anywhere_after_its_header_opens(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = small_recording();
    size_t size;
    AUTO_FREE uint8_t *content = content_of(fd, &size);
    bool complete;
    for (size_t cut = 0; cut < sizeof(struct file_header); cut++)
        assert_fails_with(read_all(content, cut, &complete), "test is ");
    for (size_t cut = sizeof(struct file_header); cut <= size; cut++) {
        assert_succeeds(read_all(content, cut, &complete));
        assert_int_equal(complete, cut == size);
    }
}

static void every_flipped_bit_is_noticed(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = small_recording();
    size_t size;
    AUTO_FREE uint8_t *content = content_of(fd, &size);
    bool complete;
    for (size_t bit = 0; bit < size * 8; bit++) {
        content[bit / 8] ^= 1 << bit % 8;
        assert_fails_with(read_all(content, size, &complete),
                          bit / 8 < strlen(FILE_MAGIC) ? "not a recording" : "damaged");
        content[bit / 8] ^= 1 << bit % 8;
    }
}

static void spliced_files_are_damaged(void **state)
{
    (void)state;
    AUTO_CLOSE int one = small_recording();
    AUTO_CLOSE int other = small_recording();
    /* How hard a chunk is compressed depends on timing, so the sizes may differ. */
    size_t size, other_size, header = sizeof(struct file_header);
    AUTO_FREE uint8_t *first = content_of(one, &size);
    AUTO_FREE uint8_t *second = content_of(other, &other_size);
    AUTO_FREE uint8_t *spliced = allocate(size + other_size);
    bool complete;

    memcpy(mempcpy(spliced, first, size), second, other_size);
    assert_fails_with(read_all(spliced, size + other_size, &complete), "data after the end");
    memcpy(spliced + header, second + header, other_size - header);
    assert_fails_with(read_all(spliced, other_size, &complete), "damaged");
    for (size_t gap = 1; gap < size / 2; gap++) {
        memcpy(mempcpy(spliced, first, size / 4), first + size / 4 + gap, size - size / 4 - gap);
        assert_fails_with(read_all(spliced, size - gap, &complete), "damaged");
    }
}

static void other_files_are_named_for_what_they_are(void **state)
{
    (void)state;
    bool complete;
    struct file_header newer = {.magic = FILE_MAGIC, .format = LOG_FORMAT + 1};
    newer.check = file_header_check(&newer);
    assert_fails_with(read_all(&newer, sizeof(newer), &complete), "is of format 3, newer");
    assert_fails_with(read_all("", 0, &complete), "empty");
    assert_fails_with(read_all("main;f 1\n", 9, &complete), "not a recording");
    struct log *log;
    assert_fails_with(log_open("/", &log), "a directory");
    assert_fails_with(log_open("/dev/zero", &log), "not a regular file");
}

/* Reads a file that has this chunk, and is then complete. */
static struct error *read_with_chunk(uint32_t kind, struct needs_payload payload, bool *complete)
{
    struct {
        struct file_header file;
        struct chunk_header first;
        struct needs_payload payload;
        struct chunk_header last;
    } __attribute__((packed)) content;
    struct file_header file = {.magic = FILE_MAGIC, .format = LOG_FORMAT};
    struct chunk_header first = {kind, 0, sizeof(payload), sizeof(payload),
                                 .payload_check = payload_check(&payload, sizeof(payload))};
    struct chunk_header last = {CHUNK_COMPLETE, .payload_check = payload_check("", 0)};
    file.check = file_header_check(&file);
    first.check = chunk_header_check(&first, file.check, sizeof(file));
    last.check = chunk_header_check(&last, file.check, sizeof(content) - sizeof(last));
    content = (__typeof__(content)){file, first, payload, last};
    return read_all(&content, sizeof(content), complete);
}

static void later_additions_are_passed_over_or_refused(void **state)
{
    (void)state;
    bool complete = false;
    struct needs_payload plain = {0, EM_X86_64};
    assert_null(read_with_chunk(CHUNK_NEEDS, plain, &complete));
    assert_null(read_with_chunk(CHUNK_OPTIONAL | 99, (struct needs_payload){7, 7}, &complete));
    assert_true(complete);
    assert_fails_with(read_with_chunk(99, plain, &complete), "impossible kind");
    assert_fails_with(
        read_with_chunk(CHUNK_NEEDS, (struct needs_payload){1UL << 63, EM_X86_64}, &complete),
        "newer usample");
    assert_fails_with(
        read_with_chunk(CHUNK_NEEDS, (struct needs_payload){0, EM_AARCH64}, &complete),
        "another kind of processor");
}

static void any_range_of_a_blob_is_read(void **state)
{
    (void)state;
    const size_t size = 11 * PIECE_SIZE + 123;
    AUTO_FREE uint8_t *content = random_bytes(size, 1, 256);
    memset(content + PIECE_SIZE / 2, 'x', 4 * PIECE_SIZE);
    AUTO_CLOSE int fd = file_with("", 0);
    struct log_writer *writer = log_writer_start(dup(fd), 0);
    assert_int_equal(add_blob(writer, content, size), 1);
    assert_int_equal(add_blob(writer, content, size), 1);
    assert_int_equal(add_blob(writer, content, 2 * PIECE_SIZE), 2);
    assert_int_equal(add_blob(writer, content, 0), 0);
    assert_int_equal(log_writer_finish(writer, true), 0);

    struct log *log = opened(fd);
    assert_true(log_contents(log)->file_size < size - 3 * PIECE_SIZE);
    assert_int_equal(log_contents(log)->blobs[1].size, 2 * PIECE_SIZE);
    AUTO_FREE uint8_t *buffer = allocate(size);
    unsigned seed = 2;
    for (int round = 0; round < 200; round++) {
        size_t offset = round ? rand_r(&seed) % size : 0;
        size_t length = round ? rand_r(&seed) % (size - offset) >> round % 16 : size;
        assert_succeeds(log_read_blob(log, 1, offset, buffer, length));
        assert_int_equal(memcmp(buffer, content + offset, length), 0);
        memset(buffer, 0, length);
        assert_succeeds(log_read_blob_in_parallel(log, 1, offset, buffer, length));
        assert_int_equal(memcmp(buffer, content + offset, length), 0);
    }
    assert_fails_with(log_read_blob(log, 1, size, buffer, 1), "ends before");
    assert_fails_with(log_read_blob(log, 1, 1, buffer, SIZE_MAX), "ends before");
    assert_fails_with(log_read_blob(log, 3, 0, buffer, 1), "no file");
    assert_fails_with(log_read_blob_in_parallel(log, 1, 1, buffer, size), "ends before");
    assert_fails_with(log_read_blob_in_parallel(log, 3, 0, buffer, size), "no file");
    assert_int_equal(pwrite(fd, "damage", 6, (off_t)log_contents(log)->file_size / 2), 6);
    log_close(log);
    log = opened(fd);
    assert_fails_with(log_read_blob_in_parallel(log, 1, 0, buffer, size), "damaged");
    log_close(log);
}

static void a_huge_sparse_file_keeps_its_data_and_its_position(void **state)
{
    (void)state;
    const off_t size = 64L << 30, places[] = {0, PIECE_SIZE * 5 - 2, 1L << 33, size / 2 + 77};
    AUTO_CLOSE int sparse = file_with("ab", 2);
    assert_int_equal(ftruncate(sparse, size + 1), 0);
    for (size_t index = 0; index < COUNT_OF(places); index++)
        assert_int_equal(pwrite(sparse, "data", 4, places[index]), 4);
    AUTO_CLOSE int fd = file_with("", 0);
    struct log_writer *writer = log_writer_start(dup(fd), 0);
    uint32_t blob;
    assert_succeeds(log_writer_add_blob(writer, sparse, 0, 2 * size, false, &blob));
    assert_int_equal(log_writer_finish(writer, true), 0);
    assert_int_equal(lseek(sparse, 0, SEEK_CUR), 2);

    struct log *log = opened(fd);
    assert_int_equal(log_contents(log)->blobs[0].size, size + 1);
    char text[5];
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        assert_succeeds(log_read_blob(log, blob, places[index], text, sizeof(text)));
        assert_memory_equal(text, "data", sizeof(text));
        assert_succeeds(log_read_blob(log, blob, places[index] + 3 * PIECE_SIZE, text, 1));
        assert_int_equal(text[0], 0);
    }
    log_close(log);
}

static void a_full_disk_is_reported(void **state)
{
    (void)state;
    struct log_writer *writer = log_writer_start(open("/dev/full", O_WRONLY), 0);
    assert_int_equal(log_writer_failure(writer), ENOSPC);
    log_writer_add_warning(writer, 0, "lost");
    assert_int_equal(log_writer_finish(writer, true), ENOSPC);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_was_written_is_read),
        cmocka_unit_test(a_file_cut_anywhere_after_its_header_opens),
        cmocka_unit_test(every_flipped_bit_is_noticed),
        cmocka_unit_test(spliced_files_are_damaged),
        cmocka_unit_test(other_files_are_named_for_what_they_are),
        cmocka_unit_test(later_additions_are_passed_over_or_refused),
        cmocka_unit_test(any_range_of_a_blob_is_read),
        cmocka_unit_test(a_huge_sparse_file_keeps_its_data_and_its_position),
        cmocka_unit_test(a_full_disk_is_reported),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
