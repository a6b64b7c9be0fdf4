/* Reading a stream from any place, and while its file grows. */
#include "recordings.h"

#include <sys/param.h>
#include <sys/wait.h>

#include "replaylog/chunks.h"
#include "replaylog/writer.h"

enum {
    MIXED_COUNT = 60,
    MIXED_PROCESSES = 9
};

/* In each five: a thread starts to run, and there are an effect, an event and two more effects. */
static struct record mixed_record(uint64_t number)
{
    static const char text[] = "bytes that are longer than several chunks together";
    struct record event = {.time = 1 + number * 1000, .stamp = number * 7};
    if (number % 5 == 0) {
        event.kind = number ? RECORD_SWITCH : RECORD_START;
        event.fields[0] = 100 + number / 5;
        return event;
    }
    event.kind = RECORD_HEARTBEAT;
    if (number % 5 == 2)
        return event;
    return (struct record){RECORD_MEMORY, .memory = {number}, text, number % sizeof(text)};
}

/* The first process has those records, in chunks of many sizes. Others start in between, so that
 * the reader's lists move. */
static int mixed_recording(void)
{
    ARRAY(uint8_t) data = {0};
    struct record_clock clock = {0};
    for (uint64_t number = 0; number < MIXED_COUNT; number++) {
        struct record record = mixed_record(number);
        uint8_t head[RECORD_MAX_HEAD];
        ARRAY_APPEND(&data, head, record_encode(&record, &clock, head));
        ARRAY_APPEND(&data, record.bytes ?: "", record.size);
    }
    int fd = file_with("", 0);
    struct log_writer *writer = log_writer_start(dup(fd), 0);
    struct log_process process = {.executable = "/bin/ls", .ending = ENDING_EXITED};
    process.id = log_writer_add_process(writer, &process);
    for (size_t done = 0, chunk = 0; done < data.count; chunk++) {
        size_t size = MIN(chunk * 7 % 41, data.count - done);
        process.blocks = done += size;
        log_writer_add_stream(writer, &process, data.items + done - size, size);
        if (chunk < MIXED_PROCESSES - 1) {
            struct log_process other = process;
            other.id = log_writer_add_process(writer, &other);
            log_writer_end_process(writer, &other);
        }
    }
    log_writer_end_process(writer, &process);
    assert_int_equal(log_writer_finish(writer, true), 0);
    ARRAY_FREE(&data);
    return fd;
}

/* Reads record `*number` of those, if it is there. */
static bool read_mixed(struct log_cursor *cursor, uint64_t *number)
{
    bool has_record = log_cursor_next(cursor);
    assert_succeeds(cursor->error);
    if (!has_record)
        return false;
    struct record expected = mixed_record(*number);
    struct record event = mixed_record(*number / 5 * 5 + (*number % 5 >= 2 ? 2 : 0));
    assert_same_record(&cursor->record, &expected);
    assert_int_equal(cursor->at.clock.time, event.time);
    assert_int_equal(cursor->at.clock.stamp, event.stamp);
    assert_int_equal(cursor->at.tid, 100 + *number / 5);
    ++*number;
    return true;
}

static uint64_t read_mixed_from(struct log_cursor *cursor, uint64_t number)
{
    while (read_mixed(cursor, &number))
        continue;
    return number;
}

static void a_cursor_goes_on_from_any_place_that_another_gave(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = mixed_recording();
    struct log_cursor first = {.log = opened(fd), .process = 1};
    struct log_cursor second = {.log = opened(fd), .process = 1};
    uint64_t number = 0;
    do {
        struct log_place place = log_cursor_place(&first);
        assert_succeeds(log_cursor_seek(&second, &place));
        struct log_place same = log_cursor_place(&second);
        assert_memory_equal(&same, &place, sizeof(place));
        assert_int_equal(read_mixed_from(&second, number), MIXED_COUNT);
        /* The next seek comes in the middle of a chunk. */
        assert_succeeds(log_cursor_seek(&second, &(struct log_place){0}));
        assert_true(read_mixed(&second, &(uint64_t){0}));
    } while (read_mixed(&first, &number));
    assert_int_equal(number, MIXED_COUNT);
    assert_succeeds(log_cursor_close(&first) ?: log_cursor_close(&second));
    log_close(first.log);
    log_close(second.log);
}

static void a_place_outside_the_stream_is_refused(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = mixed_recording();
    struct log_cursor cursor = {.log = opened(fd), .process = 1};
    read_mixed_from(&cursor, 0);
    uint64_t chunks = log_cursor_place(&cursor).chunk, number = 0;
    assert_succeeds(log_cursor_seek(&cursor, &(struct log_place){0}));
    const uint64_t places[][2] = {{0, 7}, {0, UINT64_MAX}, {chunks, 1}, {chunks + 1}, {UINT64_MAX}};
    for (size_t index = 0; index < COUNT_OF(places); index++) {
        struct log_place place = {.chunk = places[index][0], .offset = places[index][1]};
        assert_fails_with(log_cursor_seek(&cursor, &place), "no such place in process 1");
        assert_true(read_mixed(&cursor, &number));
    }
    assert_succeeds(log_cursor_seek(&cursor, &(struct log_place){.clock.time = UINT64_MAX}));
    assert_false(log_cursor_next(&cursor));
    assert_fails_with(log_cursor_close(&cursor), "too large");

    struct log_cursor lost = {.log = cursor.log, .process = MIXED_PROCESSES + 1};
    assert_fails_with(log_cursor_seek(&lost, &(struct log_place){0}), "has no process 10");
    assert_false(log_cursor_next(&lost));
    assert_fails_with(log_cursor_close(&lost), "has no process 10");
    log_close(cursor.log);
}

static bool stop_every_other_time(void *context, uint64_t time)
{
    assert_true(time > 0);
    return ++*(unsigned *)context % 2;
}

static void an_interrupted_cursor_loses_nothing(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = mixed_recording();
    unsigned questions = 0;
    struct log_cursor cursor = {.log = opened(fd),
                                .process = 1,
                                .should_stop = stop_every_other_time,
                                .context = &questions};
    uint64_t number = 0;
    for (;;) {
        if (log_cursor_next(&cursor)) {
            struct record expected = mixed_record(number++);
            assert_same_record(&cursor.record, &expected);
            continue;
        }
        if (!cursor.error)
            break;
        assert_false(log_cursor_next(&cursor));
        assert_int_equal(cursor.error->kind, ERROR_INTERRUPTED);
        error_free(TAKE(cursor.error, NULL));
    }
    assert_int_equal(number, MIXED_COUNT);
    assert_true(questions > 2);
    assert_succeeds(log_cursor_close(&cursor));
    log_close(cursor.log);
}

static void a_file_that_grows_by_bytes_reads_as_the_whole(void **state)
{
    (void)state;
    AUTO_CLOSE int whole = mixed_recording();
    size_t size, header = sizeof(struct file_header);
    AUTO_FREE uint8_t *content = content_of(whole, &size);
    AUTO_CLOSE int fd = file_with(content, header);
    struct log *log = opened(fd);
    const struct log_contents *contents = log_contents(log);
    struct log_cursor cursor = {.log = log, .process = 1};
    uint64_t number = 0;
    for (size_t done = header; done < size; done++) {
        assert_false(contents->complete);
        assert_int_equal(write(fd, content + done, 1), 1);
        assert_succeeds(log_extend(log));
        if (!contents->process_count)
            continue;
        /* What a reader that opens it now would find, from the place that was reached. */
        struct log_cursor fresh = {.log = opened(fd), .process = 1};
        struct log_place place = log_cursor_place(&cursor);
        assert_succeeds(log_cursor_seek(&fresh, &place));
        uint64_t expected = read_mixed_from(&fresh, number);
        assert_int_equal(number = read_mixed_from(&cursor, number), expected);
        assert_int_equal(contents->process_count, log_contents(fresh.log)->process_count);
        assert_int_equal(contents->processes[0]->blocks, log_process(fresh.log, 1)->blocks);
        assert_int_equal(contents->processes[0]->ending, log_process(fresh.log, 1)->ending);
        assert_succeeds(log_cursor_close(&fresh));
        log_close(fresh.log);
    }
    assert_true(contents->complete);
    assert_int_equal(contents->process_count, MIXED_PROCESSES);
    assert_int_equal(number, MIXED_COUNT);
    assert_succeeds(log_extend(log) ?: log_cursor_close(&cursor));
    log_close(log);
}

static void bad_growth_leaves_what_came_before(void **state)
{
    (void)state;
    AUTO_CLOSE int whole = mixed_recording();
    size_t size;
    AUTO_FREE uint8_t *content = content_of(whole, &size);
    AUTO_CLOSE int fd = file_with(content, sizeof(struct file_header));
    struct log_cursor cursor = {.log = opened(fd), .process = 1};
    content[size - 1] ^= 1;
    assert_int_equal(pwrite(fd, content, size, 0), size);
    for (int round = 0; round < 2; round++)
        assert_fails_with(log_extend(cursor.log), "fails its checksum");
    assert_int_equal(log_contents(cursor.log)->process_count, MIXED_PROCESSES);
    assert_int_equal(read_mixed_from(&cursor, 0), MIXED_COUNT);
    assert_int_equal(ftruncate(fd, (off_t)size / 2), 0);
    assert_fails_with(log_extend(cursor.log), "has shrunk");
    assert_succeeds(log_cursor_close(&cursor));
    log_close(cursor.log);
}

static void a_forked_copy_follows_the_file_by_itself(void **state)
{
    (void)state;
    AUTO_CLOSE int whole = mixed_recording();
    size_t size;
    AUTO_FREE uint8_t *content = content_of(whole, &size);
    AUTO_CLOSE int fd = file_with(content, size / 2);
    struct log_cursor cursor = {.log = opened(fd), .process = 1};
    uint64_t number = read_mixed_from(&cursor, 0);
    assert_in_range(number, 1, MIXED_COUNT - 1);
    assert_int_equal(pwrite(fd, content, size, 0), size);

    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        error_free(log_extend(cursor.log));
        while (log_cursor_next(&cursor))
            number++;
        _exit(number != MIXED_COUNT);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_false(read_mixed(&cursor, &number));
    assert_succeeds(log_extend(cursor.log));
    assert_int_equal(read_mixed_from(&cursor, number), MIXED_COUNT);
    assert_succeeds(log_cursor_close(&cursor));
    log_close(cursor.log);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_goes_on_from_any_place_that_another_gave),
        cmocka_unit_test(a_place_outside_the_stream_is_refused),
        cmocka_unit_test(an_interrupted_cursor_loses_nothing),
        cmocka_unit_test(a_file_that_grows_by_bytes_reads_as_the_whole),
        cmocka_unit_test(bad_growth_leaves_what_came_before),
        cmocka_unit_test(a_forked_copy_follows_the_file_by_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
