/* A batch as stretches, each of which stays in one scope or is a single piece with segments. Those
 * that the stream gives may follow each other in one scope; those that are cut here do so only
 * at a note. */
#pragma once

#include "analyses/costs/plans.h"

/* They last until the next are found. */
struct stretches {
    const struct stream_record *records;
    const union progress *ends; /* NULL if they are the stream's own. */
    struct edge **owners;       /* With `ends`: room for the edge that each is charged to. */
    const ptrdiff_t *noted;     /* With `ends`: the stretch that each note comes before. */
    ptrdiff_t last;
};

/* It adds to the `runs` of each piece too, unless they are NULL. */
struct stretches stretches_of(const struct stream_batch *batch,
                              const struct piece_summary *summaries, uint64_t *runs);

/* The index may be -1, for the start of the first. `are_given` says that `ends` is NULL, and is a
 * constant where speed counts. */
static inline union progress stretch_end(const struct stretches *all, ptrdiff_t index,
                                         bool are_given)
{
    if (!are_given)
        return all->ends[index];
    return (union progress){
        {2 * (index + 1), ((const struct stream_stretch *)all->records)[index].instructions}};
}
