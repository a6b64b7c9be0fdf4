#include "control/census.h"

#include <sys/param.h>

#include "support/array.h"
#include "support/map.h"

#define RECORDS_BETWEEN_QUESTIONS 256

struct census {
    bool (*should_stop)(void);
    ARRAY(struct census_thread) threads;
    struct map numbers; /* From a thread's id to its index plus 1. */
    uint64_t running_tid;
    uint64_t counted_blocks;
};

static struct census_thread *thread_with_id(struct census *census, uint64_t tid)
{
    if (!map_get(&census->numbers, tid)) {
        ARRAY_PUSH(&census->threads, (struct census_thread){.tid = (int32_t)tid});
        map_put(&census->numbers, tid, census->threads.count);
    }
    return &census->threads.items[map_get(&census->numbers, tid) - 1];
}

static void count_up_to(struct census *census, uint64_t time)
{
    if (time <= census->counted_blocks)
        return;
    thread_with_id(census, census->running_tid)->blocks += time - census->counted_blocks;
    census->counted_blocks = time;
}

static void set_name(struct census_thread *thread, const char *name, size_t size)
{
    memset(thread->name, 0, sizeof(thread->name));
    memcpy(thread->name, name, MIN(size, sizeof(thread->name) - 1));
}

static void note_record(struct census *census, const struct record *record, uint64_t blocks)
{
    if (record->kind == RECORD_START) {
        census->running_tid = thread_with_id(census, record->start.tid)->tid;
    } else if (record->kind == RECORD_SWITCH) {
        count_up_to(census, MIN(record->time - 1, blocks));
        census->running_tid = record->switched.tid;
    } else if (record->kind == RECORD_THREAD_NEW) {
        struct census_thread creator = *thread_with_id(census, census->running_tid);
        set_name(thread_with_id(census, record->thread_new.tid), creator.name,
                 sizeof(creator.name));
    } else if (record->kind == RECORD_THREAD_NAME) {
        set_name(thread_with_id(census, record->thread_name.tid), record->bytes, record->size);
    }
}

static struct error *read_stream(struct census *census, struct log_stream *stream, uint64_t blocks)
{
    for (uint64_t count = 1;; count++) {
        if (count % RECORDS_BETWEEN_QUESTIONS == 0 && census->should_stop())
            return error_of_kind(ERROR_INTERRUPTED, "interrupted");
        struct record record;
        bool ended;
        TRY(log_stream_next(stream, &record, &ended));
        if (ended)
            break;
        note_record(census, &record, blocks);
    }
    count_up_to(census, blocks);
    return NULL;
}

struct error *census_take(struct log *log, uint32_t process, bool (*should_stop)(void),
                          struct census_thread **out, size_t *count)
{
    struct log_stream *stream;
    TRY(log_stream_open(log, process, &stream));
    struct census census = {.should_stop = should_stop};
    struct error *error =
        read_stream(&census, stream, log_contents(log)->processes[process - 1].blocks);
    log_stream_close(stream);
    map_free(&census.numbers);
    if (error)
        ARRAY_FREE(&census.threads);
    *out = census.threads.items;
    *count = census.threads.count;
    return error;
}
