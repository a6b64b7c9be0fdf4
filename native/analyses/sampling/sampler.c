/* Samples stacks in one forward pass, at the times of a schedule and the points of a plan. Its
 * memory does not grow with the number of samples. results/sampling/profile.h reads its rows. */
#include <sys/param.h>

#include "analyses/analysis.h"
#include "analyses/stacks.h"
#include "analyses/threads.h"
#include "stacks/generated/listed_code.h"

struct sampled_thread {
    struct follower follower;
    size_t sent[SET_COUNT]; /* How many outer frames it still has from its last sample there. */
    uint64_t number;        /* Of its last sample, among all. */
};

static struct {
    const struct sampling_options *options;
    uint64_t times, scheduled; /* The schedule's up to the slice's end, and up to now. */
    struct sample_point scheduled_point;
    const struct sample_point *planned; /* The plan's next, once it has been asked for. */
    bool plan_has_ended;
    uint64_t taken;
} sampler;

/* Merges the schedule and the plan. Nothing needs to run after the last of their points. */
static const struct sample_point *next_point(void)
{
    if (!sampler.planned && !sampler.plan_has_ended)
        sampler.planned = points_of_plan();
    sampler.plan_has_ended = !sampler.planned;
    if (sampler.scheduled < sampler.times) {
        uint64_t time = schedule_time(&sampler.options->schedule, sampler.scheduled);
        /* Within a block the schedule comes first, as it means the block's start. */
        if (!sampler.planned || time <= sampler.planned->time) {
            sampler.scheduled++;
            sampler.scheduled_point = (struct sample_point){.time = time, .weight = 1};
            return &sampler.scheduled_point;
        }
    }
    if (!sampler.planned)
        analysis_stop(NULL);
    return TAKE(sampler.planned, NULL);
}

static void forget_thread(void *data)
{
    follower_free(&((struct sampled_thread *)data)->follower);
}

static void take_sample(const struct sample_point *point)
{
    const struct replay_thread *thread = replay_running_thread();
    enum sample_set set = FIRST_SET;
    if (point == &sampler.scheduled_point) {
        uint64_t wanted = sampler.options->schedule.tid;
        if (wanted && wanted != (uint64_t)thread->tid)
            return;
        set = sampler.options->scheduled_set;
    }
    static struct thread_field field = {sizeof(struct sampled_thread), .on_end = forget_thread};
    struct sampled_thread *own = thread_data(thread, &field);
    size_t same = stacks_follow(&thread->cpu.registers, &own->follower);
    stacks_send();

    sampler.taken++;
    uint64_t distance = sampler.taken - TAKE(own->number, sampler.taken);
    if (sampler.options->is_live && distance > LIVE_SHARING_DISTANCE)
        same = 0;
    const struct known_stack *stack = &own->follower.stack;
    for (int each = 0; each < SET_COUNT; each++)
        own->sent[each] = MIN(own->sent[each], same);
    size_t shared = TAKE(own->sent[set], stack->frames.count);
    struct sample sample = {set,    thread->tid,
                            *point, stack->truncation,
                            shared, {stack->frames.items + shared, stack->frames.count - shared}};
    sample.point.pc = replay_position().pc;
    SEND_ROW(sample, sample);
    if (sampler.options->is_live)
        analysis_flush();
}

static struct error *attach(const void *options)
{
    sampler.options = options;
    sampler.plan_has_ended = !sampler.options->has_plan;
    if (sampler.options->is_live)
        listed_code_never_wait();
    points_follow(next_point, take_sample);
    return NULL;
}

static void start(void)
{
    const struct schedule *schedule = &sampler.options->schedule;
    sampler.scheduled = schedule_count_before(schedule, analysis_range()->start);
    sampler.times = schedule_count_before(schedule, analysis_range()->end + 1);
}

const struct analysis sampling_analysis = {
    .attach = attach,
    .on_range_start = start,
    .prepare_renewal = analysis_keeps_nothing,
};
