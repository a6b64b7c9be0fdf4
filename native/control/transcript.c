#include "control/transcript.h"

#include <fcntl.h>
#include <stdio.h>

#include "support/array.h"

#define BUFFER_BYTES (UINT16_MAX + 1)

/* A part of the spool whose stamps never go back, all from one process. */
struct run {
    uint64_t stamp; /* Of the output at `offset`. */
    off_t offset, end;
    uint32_t process;
};

struct transcript {
    struct transcript_options options;
    FILE *spool;
    off_t spool_size;
    uint64_t latest_stamp;
    uint32_t latest_process;
    ARRAY(struct run) runs; /* While merging, a heap with the earliest first. */

    unsigned buffered_stream;
    size_t buffered;
    char buffer[BUFFER_BYTES];
};

static struct error *spool_error(void)
{
    return error_from_errno("cannot keep the output in a temporary file (TMPDIR says where)");
}

struct error *transcript_new(const struct transcript_options *options, struct transcript **out)
{
    FILE *spool = NULL;
    if (options->spool_fd >= 0) {
        spool = fdopen(fcntl(options->spool_fd, F_DUPFD_CLOEXEC, 0), "w+");
        if (!spool)
            return spool_error();
    }
    *out = allocate(sizeof(**out));
    (*out)->options = *options;
    (*out)->spool = spool;
    return NULL;
}

void transcript_free(struct transcript *transcript)
{
    if (transcript->spool)
        fclose(transcript->spool);
    ARRAY_FREE(&transcript->runs);
    free(transcript);
}

/* Printing */

struct error *transcript_flush(struct transcript *transcript)
{
    size_t size = TAKE(transcript->buffered, 0);
    if (size == 0)
        return NULL;
    return transcript->options.print(transcript->options.context, transcript->buffered_stream,
                                     transcript->buffer, size);
}

/* Gives the place in the buffer for the output's bytes. */
static struct error *make_room(struct transcript *transcript, const struct client_output *output,
                               char **out)
{
    if (output->stream != transcript->buffered_stream ||
        transcript->buffered + output->size > BUFFER_BYTES)
        TRY(transcript_flush(transcript));
    transcript->buffered_stream = output->stream;
    *out = transcript->buffer + transcript->buffered;
    transcript->buffered += output->size;
    return NULL;
}

static struct error *add_to_spool(struct transcript *transcript, uint32_t process,
                                  const struct client_output *output, const void *bytes)
{
    if (process != transcript->latest_process || output->stamp < transcript->latest_stamp)
        ARRAY_PUSH(&transcript->runs,
                   (struct run){output->stamp, transcript->spool_size, 0, process});
    if (fwrite(output, sizeof(*output), 1, transcript->spool) != 1 ||
        fwrite(bytes, 1, output->size, transcript->spool) != output->size)
        return spool_error();
    transcript->latest_stamp = output->stamp;
    transcript->latest_process = process;
    transcript->spool_size += (off_t)sizeof(*output) + output->size;
    transcript->runs.items[transcript->runs.count - 1].end = transcript->spool_size;
    return NULL;
}

struct error *transcript_add(struct transcript *transcript, uint32_t process,
                             const struct client_output *output, const void *bytes)
{
    if (transcript->options.tid && output->tid != transcript->options.tid)
        return NULL;
    if (transcript->spool)
        return add_to_spool(transcript, process, output, bytes);
    char *place;
    TRY(make_room(transcript, output, &place));
    memcpy(place, bytes, output->size);
    return NULL;
}

/* Merging */

static bool is_earlier(const struct run *one, const struct run *other)
{
    if (one->stamp != other->stamp)
        return one->stamp < other->stamp;
    /* Offsets alone would depend on which replay was faster. */
    if (one->process != other->process)
        return one->process < other->process;
    return one->offset < other->offset;
}

static void sift_down(struct run *runs, size_t count, size_t index)
{
    for (size_t child = 2 * index + 1; child < count; index = child, child = 2 * index + 1) {
        if (child + 1 < count && is_earlier(&runs[child + 1], &runs[child]))
            child++;
        if (!is_earlier(&runs[child], &runs[index]))
            break;
        struct run later = runs[index];
        runs[index] = runs[child];
        runs[child] = later;
    }
}

/* Prints from the earliest run for as long as it stays the earliest. */
static struct error *print_earliest(struct transcript *transcript)
{
    struct run *runs = transcript->runs.items;
    if (fseeko(transcript->spool, runs[0].offset, SEEK_SET) < 0)
        return spool_error();
    while (runs[0].offset < runs[0].end) {
        struct client_output output;
        if (fread(&output, sizeof(output), 1, transcript->spool) != 1)
            return spool_error();
        off_t offset = runs[0].offset;
        runs[0].stamp = output.stamp;
        sift_down(runs, transcript->runs.count, 0);
        if (runs[0].offset != offset)
            return NULL;

        char *place;
        TRY(make_room(transcript, &output, &place));
        if (fread(place, 1, output.size, transcript->spool) != output.size)
            return spool_error();
        runs[0].offset += (off_t)sizeof(output) + output.size;
    }
    runs[0] = runs[--transcript->runs.count];
    sift_down(runs, transcript->runs.count, 0);
    return NULL;
}

struct error *transcript_finish(struct transcript *transcript)
{
    for (size_t index = transcript->runs.count; index-- > 0;)
        sift_down(transcript->runs.items, transcript->runs.count, index);
    while (transcript->runs.count > 0)
        TRY(print_earliest(transcript));
    return transcript_flush(transcript);
}
