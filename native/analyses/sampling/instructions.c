/* Plans samples that are evenly spread over instructions. It sends a plan whose weights add up to
 * the number of instructions.
 *
 * Slices need that number, which may be given as the schedule's end. If that is 0, it keeps several
 * candidates for each sample, and thins them out whenever there are too many. Otherwise, and with
 * an interval, points are sent as they are found.
 *
 * A long range is planned in *cells*, each with the whole schedule, so that it can be cut between
 * any two. The controller then thins out their points. */
#include <sys/param.h>

#include "analyses/analysis.h"
#include "exchange/schedule_walk.h"
#include "support/array.h"

#define CANDIDATES_PER_SAMPLE 4
#define FEWEST_CANDIDATES 4096
/* So many are passed at once, where nothing is due among them. */
#define SKIPPED_TALLIES 128

static struct {
    const struct instruction_points_options *options;
    struct schedule wanted;
    uint64_t next_cell; /* The time at which it starts. */
    uint64_t executed;
    struct schedule_walk walk;
    ARRAY(struct sample_point) points;
    uint64_t weight; /* Of the points, which is that of whole slices. */
} planner;

/* Replaces the points by at most so many, which stand for exactly what has been executed. */
static void thin_out(uint64_t slices)
{
    struct schedule_walk walk;
    schedule_walk_start(&walk,
                        &(struct schedule){1, planner.executed, .slices = slices,
                                           .seed = planner.wanted.seed + planner.executed},
                        0);
    size_t kept = 0;
    uint64_t passed = 0;
    ARRAY_FOR_EACH(point, &planner.points) {
        passed += point->weight;
        point->weight = schedule_walk_take_all(&walk, (unsigned __int128)passed * planner.executed /
                                                          planner.weight);
        if (point->weight)
            planner.points.items[kept++] = *point;
    }
    planner.points.count = kept;
    planner.weight = planner.executed;
}

static bool needs_candidates(void)
{
    return !planner.wanted.interval && !planner.wanted.end;
}

/* Each block of the cell, or of the range, has an instruction. */
static uint64_t least_instructions(void)
{
    const struct analysis_range *range = analysis_range();
    return range->tid ? 0 : planner.options->cell_blocks ?: range->whole_end - range->whole_start;
}

/* Plans as far ahead again as the run has come. A cell's points are candidates already. */
static void extend_walk(void)
{
    struct schedule next = planner.wanted;
    next.start = planner.executed + 1;
    next.end = next.end ?: UINT64_MAX - 1;
    if (needs_candidates()) {
        next.slices *= planner.options->cell_blocks ? 1 : CANDIDATES_PER_SAMPLE;
        next.slices = MAX(next.slices, FEWEST_CANDIDATES);
        next.end = planner.executed + MAX(planner.executed ?: least_instructions(), next.slices);
        next.seed += planner.executed;
        thin_out(next.slices);
    }
    schedule_walk_start(&planner.walk, &next, 0);
}

static void add_point(uint64_t time, uint64_t pc, uint64_t weight)
{
    /* The last is held back, since the run may end inside its interval. */
    if (!needs_candidates() && TAKE(planner.points.count, 0))
        SEND_ROW(sample_point, planner.points.items[0]);
    ARRAY_PUSH(&planner.points, (struct sample_point){time, pc, weight, POINT_RUNNING});
    planner.weight += weight;
}

/* For the samples in the piece that has just been counted. Where pieces end depends on what was
 * translated before, so it must not matter. */
static void take_samples(const struct piece *piece, uint64_t time, uint64_t executed)
{
    uint64_t first = executed - piece->instruction_count + 1;
    for (;;) {
        for (struct scheduled_sample sample;
             schedule_walk_take(&planner.walk, executed, &sample);) {
            uint64_t pc = piece->address;
            for (uint64_t index = 0; index < sample.place - first; index++)
                pc += piece->lengths[index];
            add_point(time, pc, sample.weight);
        }
        if (!needs_candidates() || executed < planner.walk.schedule.end)
            return;
        planner.executed = planner.walk.schedule.end;
        extend_walk();
    }
}

static void send_plan(void)
{
    if (!planner.points.count)
        return;
    if (needs_candidates())
        thin_out(planner.wanted.slices);
    else
        planner.points.items[planner.points.count - 1].weight -= planner.weight - planner.executed;
    ARRAY_FOR_EACH(point, &planner.points)
        SEND_ROW(sample_point, *point);
}

static void start_cell(uint64_t time)
{
    send_plan();
    uint64_t blocks = planner.options->cell_blocks;
    uint64_t passed = blocks ? (time - analysis_range()->whole_start) / blocks * blocks : 0;
    planner.next_cell = blocks ? analysis_range()->whole_start + passed + blocks : UINT64_MAX;
    planner.wanted = planner.options->schedule;
    planner.wanted.seed += passed;
    planner.executed = planner.weight = planner.points.count = 0;
    extend_walk();
}

/* The instructions and the blocks of SKIPPED_TALLIES. The compiler makes vectors of this loop. */
static void add_up(const uint32_t *tallies, uint32_t *instructions, uint32_t *blocks)
{
    uint32_t both = 0, ends = 0;
    for (size_t index = 0; index < SKIPPED_TALLIES; index++) {
        both += tallies[index] % (2 * TALLY_ENDS_BLOCK);
        ends += tallies[index] & TALLY_ENDS_BLOCK;
    }
    *instructions = both - ends;
    *blocks = ends / TALLY_ENDS_BLOCK;
}

static uint64_t next_due(void)
{
    return MIN(planner.walk.next, planner.walk.schedule.end);
}

static void count_batch(const struct stream_batch *batch)
{
    const uint32_t *tallies = stream_tallies(batch);
    uint64_t time = batch->time, executed = planner.executed, due = next_due();
    for (size_t index = 0; index < batch->count;) {
        for (; index + SKIPPED_TALLIES <= batch->count; index += SKIPPED_TALLIES) {
            uint32_t instructions, blocks;
            add_up(tallies + index, &instructions, &blocks);
            if (executed + instructions >= due || time + blocks >= planner.next_cell)
                break;
            executed += instructions;
            time += blocks;
        }
        for (size_t end = MIN(index + SKIPPED_TALLIES, batch->count); index < end; index++) {
            if (time >= planner.next_cell) {
                planner.executed = TAKE(executed, 0);
                start_cell(time);
                due = next_due();
            }
            executed += tallies[index] % TALLY_ENDS_BLOCK;
            if (executed >= due) {
                take_samples(&batch->pieces[tallies[index] >> TALLY_PIECE_SHIFT], time, executed);
                due = next_due();
            }
            time += (tallies[index] & TALLY_ENDS_BLOCK) != 0;
        }
    }
    planner.executed = executed;
}

static struct error *attach(const void *options)
{
    planner.options = options;
    return NULL;
}

const struct analysis instruction_points_analysis = {
    .attach = attach,
    .on_batch = count_batch,
    .reads_tallies = true,
    .finish = send_plan,
    .prepare_renewal = analysis_keeps_nothing,
};
