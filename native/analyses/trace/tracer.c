#include "analyses/trace/tracer.h"

#include <sys/param.h>

#include "analyses/stacks.h"
#include "analyses/threads.h"

/* An event's start has room for so many stamps, and so has its end. What follows it then has the
 * same stamps, whether or not it was shown. */
#define STAMPS_PER_STEP 2

struct trace_options trace_options;

static struct {
    void (*end_thread)(struct traced_thread *thread);
    struct walked_stack walked;
    struct text texts[TEXT_COUNT];
    struct record_clock event; /* The latest. */
    uint64_t floor, stamp;
} tracer;

void tracer_begin(void (*end_thread)(struct traced_thread *thread))
{
    tracer.end_thread = end_thread;
    tracer.event = replay_clock();
    tracer.floor = tracer.event.stamp * 1000;
}

uint64_t tracer_least_stamp(void)
{
    return tracer.event.stamp * 1000;
}

void tracer_note_event(const struct record *event)
{
    tracer.event = (struct record_clock){event->time, event->stamp};
    tracer.floor = MAX(tracer.floor + STAMPS_PER_STEP, event->stamp * 1000);
}

void tracer_pass_event(void)
{
    tracer.floor += STAMPS_PER_STEP;
}

void tracer_wait_until(uint64_t stamp)
{
    tracer.stamp = MAX(tracer.stamp + 2, stamp * 1000) - 2;
}

bool tracer_shows_syscall(uint64_t number)
{
    return trace_options.shows_syscall.items[MIN(number, trace_options.shows_syscall.count - 1)];
}

static void forget_thread(void *data)
{
    struct traced_thread *thread = data;
    tracer.end_thread(thread);
    shown_call_free(&thread->syscall);
    map_free(&thread->active_calls);
}

struct traced_thread *tracer_thread(const struct replay_thread *thread)
{
    static struct thread_field field = {sizeof(struct traced_thread), .on_end = forget_thread};
    struct traced_thread *traced = thread_data(thread, &field);
    traced->tid = thread->tid;
    return traced;
}

struct traced_thread *tracer_running_thread(void)
{
    return tracer_thread(replay_running_thread());
}

static uint64_t estimate_stamp(void)
{
    const struct record *next = replay_next_event();
    uint64_t stamp = tracer.event.stamp * 1000, time = replay_position().time;
    if (next && record_place(next->kind) != EFFECT && time > tracer.event.time &&
        time <= next->time) {
        double part = (double)(time - tracer.event.time) / (double)(next->time - tracer.event.time);
        stamp += (uint64_t)(part * 1000 * (double)(next->stamp - tracer.event.stamp));
    }
    return MAX(stamp, tracer.floor);
}

uint64_t tracer_stamp(void)
{
    tracer.stamp = MAX(estimate_stamp(), tracer.stamp + 1);
    return tracer.stamp;
}

bool tracer_is_ahead(void)
{
    return tracer.stamp >= estimate_stamp();
}

struct trace_entry tracer_entry(enum entry_kind kind, const struct traced_thread *thread)
{
    struct trace_entry entry = {
        .kind = kind,
        .tid = thread->tid,
        .depth = thread->depth,
        .time = replay_position().time,
        .stamp = tracer_stamp(),
    };
    if (trace_options.shows_stacks && kind != ENTRY_RETURN && kind != ENTRY_EXIT)
        entry.stack =
            stacks_take(&replay_running_thread()->cpu.registers, SIZE_MAX, &tracer.walked);
    return entry;
}

struct text *tracer_text(enum entry_text part)
{
    return &tracer.texts[part];
}

static size_t take_size(enum entry_text part)
{
    size_t size = TAKE(tracer.texts[part].count, 0);
    return MIN(size, ENTRY_MAX_TEXT_BYTES);
}

void tracer_send(const struct trace_entry *entry)
{
    if (entry->stack)
        stacks_send();
    SEND_ROW(trace_line, {*entry,
                          {tracer.texts[TEXT_NAME].items, take_size(TEXT_NAME)},
                          {tracer.texts[TEXT_VALUES].items, take_size(TEXT_VALUES)},
                          {tracer.texts[TEXT_RESULT].items, take_size(TEXT_RESULT)}});
}
