/* The totals of a range, for which nothing needs a name. */
#include <sys/param.h>

#include "analyses/analysis.h"
#include "support/array.h"

/* What a run of a piece adds, in fields that a part of a batch cannot overflow. */
enum field {
    FIELD_CALLS = 0,
    FIELD_BRANCHES = 12,
    FIELD_INDIRECT_BRANCHES = 24,
    FIELD_INSTRUCTIONS = 36
};

#define PART_TALLIES ((1 << FIELD_BRANCHES) - 1)

struct piece_totals {
    uint64_t fields;
    /* The low halves of its address, and of where it leads if it is a branch that is not taken. A
     * branch reaches less far than those repeat. */
    uint32_t address, not_taken;
};

static struct {
    struct totals totals;
    ARRAY(struct piece_totals) pieces;
    struct map threads; /* Those that have run. */
    uint64_t switched_at;
    bool is_whole;
} counted;

static struct piece_totals totals_of(const struct piece *piece)
{
    enum piece_ending ending = piece->ending;
    uint64_t calls = ending == PIECE_CALL || ending == PIECE_INDIRECT_CALL;
    uint64_t branches = ending == PIECE_BRANCH;
    uint64_t indirect = ending == PIECE_INDIRECT_JUMP || ending == PIECE_INDIRECT_CALL;
    return (struct piece_totals){calls << FIELD_CALLS | branches << FIELD_BRANCHES |
                                     indirect << FIELD_INDIRECT_BRANCHES |
                                     (uint64_t)piece->instruction_count << FIELD_INSTRUCTIONS,
                                 piece->address, piece->address + piece->size};
}

static uint64_t field_of(uint64_t fields, enum field field)
{
    return fields >> field & PART_TALLIES;
}

/* `destination` is where the last one led. */
static void add_part(const uint32_t *tallies, size_t count, uint32_t destination)
{
    const struct piece_totals *pieces = counted.pieces.items;
    uint64_t fields = 0, taken = 0;
#pragma GCC unroll 4
    for (size_t index = count; index-- > 0;) {
        const struct piece_totals *piece = &pieces[tallies[index] >> TALLY_PIECE_SHIFT];
        fields += piece->fields;
        taken += piece->fields & -(uint64_t)(destination != piece->not_taken);
        destination = piece->address;
    }
    struct totals *totals = &counted.totals;
    totals->instructions += fields >> FIELD_INSTRUCTIONS;
    totals->calls += field_of(fields, FIELD_CALLS);
    totals->branches += field_of(fields, FIELD_BRANCHES);
    totals->branches_taken += field_of(taken, FIELD_BRANCHES);
    totals->indirect_branches += field_of(fields, FIELD_INDIRECT_BRANCHES);
}

static void consume(const struct stream_batch *batch)
{
    for (size_t number = counted.pieces.count; number < batch->piece_count; number++)
        ARRAY_PUSH(&counted.pieces, totals_of(&batch->pieces[number]));
    const uint32_t *tallies = stream_tallies(batch);
    for (size_t start = 0; start < batch->count; start += PART_TALLIES) {
        size_t end = MIN(start + PART_TALLIES, batch->count);
        add_part(tallies + start, end - start,
                 end < batch->count ? batch->pieces[tallies[end] >> TALLY_PIECE_SHIFT].address
                                    : batch->next_pc);
    }
}

static bool is_of_interest(void)
{
    return !analysis_range()->tid || analysis_range()->tid == replay_running_thread()->tid;
}

/* Gives the running thread the range's blocks since the last switch, up to before this time. */
static void count_blocks(uint64_t time)
{
    const struct analysis_range *range = analysis_range();
    uint64_t from = MAX(counted.switched_at, range->start);
    uint64_t to = MIN(time, range->end + 1);
    counted.switched_at = time;
    if (from >= to || !is_of_interest())
        return;
    counted.totals.blocks += to - from;
    map_put(&counted.threads, replay_running_thread()->tid, true);
}

static void before_event(const struct record *event)
{
    if (event->kind == RECORD_SWITCH)
        count_blocks(event->time);
    /* The events just before a block go with the block before, if there is one. */
    if (analysis_range()->start == 1 ? !is_of_interest() : !analysis_selects_running())
        return;
    counted.totals.syscalls += event->kind == RECORD_SYSCALL;
    counted.totals.vdso_calls += event->kind == RECORD_VDSO_CALL;
    counted.totals.signals += event->kind == RECORD_SIGNAL || event->kind == RECORD_FAULT;
}

static void on_range_end(void)
{
    counted.is_whole = true;
}

static void finish(void)
{
    count_blocks(counted.is_whole ? UINT64_MAX : replay_position().time);
    MAP_FOR_EACH(entry, &counted.threads)
        SEND_ROW(running_thread, {(int32_t)entry->key});
    SEND_ROW(totals, counted.totals);
}

const struct analysis totals_analysis = {
    .before_event = before_event,
    .on_batch = consume,
    .reads_tallies = true,
    .on_range_end = on_range_end,
    .finish = finish,
    .prepare_renewal = analysis_keeps_nothing,
};
