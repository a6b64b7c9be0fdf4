/* Whether a record ends in a call is hard to predict, so a batch is cut without branches. */
#include "analyses/costs/stretches.h"

static ARRAY(union progress) all_ends; /* After the start of the first. */
static ARRAY(struct edge *) owners;
static ARRAY(ptrdiff_t) noted;

static inline __attribute__((always_inline)) struct stretches
cut(const struct stream_batch *batch, const struct piece_summary *summaries, uint64_t *runs)
{
    ARRAY_RESERVE(&all_ends, batch->count + 1);
    ARRAY_RESERVE(&owners, batch->count);
    ARRAY_RESERVE(&noted, batch->note_count);
    all_ends.items[0].both = 0;
    union progress *ends = all_ends.items + 1;
    const struct piece_summary *summary = &summaries[batch->records->piece];
    uint64_t progress = summary->step.both;
    uint32_t leaves = summary->leaves;
    ptrdiff_t count = 0;
    if (runs)
        runs[batch->records->piece]++;
    const struct stream_record *record = batch->records + 1;
    for (size_t note = 0;; note++) {
        size_t end = note < batch->note_count ? batch->notes[note].record : batch->count;
#pragma GCC unroll 8
        for (ptrdiff_t left = batch->records + end - record; left > 0; left--, record++) {
            uint32_t word = record->word;
            if (runs)
                runs[word >> ENDING_BITS]++;
            summary = STREAM_BY_PIECE(summaries, word);
            ends[count].both = progress;
            count += summary->enters != leaves;
            progress += summary->step.both;
            leaves = summary->leaves;
        }
        if (note == batch->note_count)
            break;
        noted.items[note] = end ? count + 1 : 0;
        if (end)
            leaves = LEAVES_SPECIALLY;
    }
    ends[count].both = progress;
    return (struct stretches){batch->records, ends, owners.items, noted.items, count};
}

struct stretches stretches_of(const struct stream_batch *batch,
                              const struct piece_summary *summaries, uint64_t *runs)
{
    if (batch->detail == STREAM_STRETCHES)
        return (struct stretches){batch->records, .last = (ptrdiff_t)batch->count / 2 - 1};
    return runs ? cut(batch, summaries, runs) : cut(batch, summaries, NULL);
}
