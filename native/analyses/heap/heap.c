/* The heap analysis: it hands each event to the parts that follow the allocator and find leaks. */
#include <sys/syscall.h>

#include "analyses/heap/leaks/cleanup.h"
#include "analyses/heap/leaks/kernel_words.h"
#include "analyses/heap/leaks/roots.h"
#include "analyses/heap/leaks/sanitizer_roots.h"
#include "analyses/heap/leaks/scan.h"
#include "analyses/heap/leaks/slack.h"
#include "analyses/heap/tracking/aliases.h"
#include "analyses/heap/tracking/allocators.h"
#include "analyses/heap/tracking/annotations.h"
#include "analyses/heap/tracking/areas.h"
#include "analyses/heap/tracking/bypass.h"
#include "analyses/heap/tracking/calls.h"
#include "analyses/heap/tracking/depth.h"
#include "analyses/heap/tracking/guarded.h"
#include "analyses/heap/tracking/history.h"
#include "analyses/heap/tracking/listeners.h"
#include "analyses/heap/tracking/mimalloc_heaps.h"
#include "analyses/heap/tracking/past.h"
#include "analyses/heap/tracking/sanitizer.h"
#include "analyses/heap/tracking/state.h"
#include "analyses/heap/tracking/tally.h"
#include "analyses/heap/tracking/threads.h"

static struct {
    bool has_loader, has_reached_end;
} heap;

static struct error *attach(const void *options)
{
    heap_begin(options);
    history_begin();
    depth_note_thread();
    return NULL;
}

static void on_module_loaded(struct loaded_module *module)
{
    ARRAY_FOR_EACH(segment, &module->file->segments)
        heap.has_loader |= segment->p_type == PT_INTERP;
    if (heap_options()->counts_pages)
        return;
    sanitizer_note(module);
    allocators_probe(module, guarded_enter);
    calls_probe(module);
    mimalloc_heaps_probe(module);
    if (heap_options()->follows_requests)
        annotations_probe(module);
    if (!heap_options()->has_own_allocator)
        bypass_probe(module);
    if (heap_options()->finds_leaks || listeners_exist())
        slack_probe(module);
    if (heap_options()->finds_leaks) {
        roots_probe(module);
        sanitizer_roots_probe(module);
    }
}

static void on_module_unloaded(struct loaded_module *module)
{
    aliases_forget();
    allocators_forget(module);
    guarded_forget(module);
}

static void before_event(const struct record *event)
{
    if (event->kind == RECORD_INSTRUCTION)
        guarded_before_request(event, replay_clock().time);
    if (event->kind == RECORD_SYSCALL && event->syscall.number == SYS_exit) {
        past_leave();
        roots_note_thread_exit();
        depth_note_thread_exit();
        threads_running()->has_exited = true;
    }
}

static void after_event(const struct record *event)
{
    if (event->kind == RECORD_INSTRUCTION)
        guarded_after_request();
    if (event->kind == RECORD_RETURN || event->kind == RECORD_SWITCH)
        depth_note_thread();
    if (event->kind != RECORD_RETURN)
        return;
    uint64_t number = replay_running_thread()->call.number;
    areas_follow_call(number, unzigzag(event->returned.result));
    kernel_words_follow_call(number, unzigzag(event->returned.result));
    sanitizer_roots_follow_call(number, unzigzag(event->returned.result));
}

static void on_range_start(void)
{
    if (heap_options()->scrubs && !analysis_is_alone())
        analysis_stop(error_new("spoiling old pointers needs a replay of its own"));
    depth_note_thread();
    depth_start();
    tally_start(analysis_range());
}

static void on_range_end(void)
{
    heap.has_reached_end = true;
    depth_stop();
    roots_note_threads();
}

/* A range may end before the loader has come to the C library. */
static bool has_allocator(void)
{
    bool is_early = heap.has_loader && replay_position().time < replay_process()->blocks;
    return heap_options()->counts_pages || allocators_found() || is_early;
}

static void finish(void)
{
    if (heap_options()->sends_profile)
        tally_send();
    struct heap_status status = {.has_allocator = has_allocator(),
                                 .bad_frees_left_out = history_send(),
                                 .mapped_apart = areas_most_apart(),
                                 .is_bypassed = bypass_was_seen()};
    if (heap_options()->finds_leaks && heap.has_reached_end) {
        guarded_stop();
        cleanup_run();
        status.gave_up = !scan_for_leaks();
    }
    heap_send_status(status);
}

const struct analysis heap_analysis = {
    .attach = attach,
    .on_module_loaded = on_module_loaded,
    .on_module_unloaded = on_module_unloaded,
    .on_start = past_begin,
    .before_event = before_event,
    .after_event = after_event,
    .on_range_start = on_range_start,
    .on_range_end = on_range_end,
    .finish = finish,
    .prepare_renewal = analysis_keeps_nothing,
    .calls_guest = true,
};
