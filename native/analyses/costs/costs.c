/* The exact profile: what each row cost, by itself and with what it called.
 *
 * It follows the stack from where it is attached. If that is not the start of the process, it
 * begins with guesses (guesses.h), so that a range has the frames that a profile of the whole would
 * have. */
#include "analyses/costs/backlog.h"
#include "analyses/costs/details.h"
#include "analyses/costs/generated_scopes.h"
#include "analyses/costs/goroutines.h"
#include "analyses/costs/guesses.h"
#include "analyses/costs/late_incidents.h"
#include "analyses/costs/python_calls.h"
#include "analyses/costs/python_sites.h"
#include "analyses/costs/threads.h"
#include "analyses/costs/tree.h"
#include "analyses/costs/walk.h"
#include "analyses/costs/watched_calls.h"
#include "analyses/simulation/work.h"

static struct {
    struct costs_options options;
    struct simulation *simulation;
    incident_list incidents;
    bool takes_stretches;
    size_t known_pieces; /* So many have plans, or need no question for one. */
} costs;

/* With inlines, the parts of one of an evaluator's pieces may have different owners. */
static bool has_late_incidents(struct plans plans)
{
    return costs.simulation && walk_charges_by_piece(costs.options.weight) &&
           !(costs.options.has_inlines && plans.needs_stack);
}

/* Gives the incidents that the walk is to charge. */
static const struct incident *simulate(const struct stream_batch *batch, bool is_late)
{
    static const struct incident none = {.record = UINT32_MAX};
    if (is_late)
        return &none;
    backlog_clear();
    simulation_run(costs.simulation, batch, &costs.incidents);
    return costs.incidents.items;
}

static void charge_batch(const struct stream_batch *batch, bool is_selected)
{
    struct plans plans = plans_for(batch);
    const struct stream_record *first = batch->records;
    shadow_threads_resume(batch->pieces[first->piece].address, first->stack_pointer, is_selected);
    bool is_late = has_late_incidents(plans);
    const struct incident *incidents = costs.simulation ? simulate(batch, is_late) : NULL;
    if (costs.options.wants_details && costs.options.counts && is_selected)
        details_add(batch, costs.simulation, incidents);
    walk_batch(batch, plans, incidents, costs.options.weight,
               is_late ? late_incidents_owners() : NULL);
    /* What is at one of the JVM's addresses can change with no event. */
    if (is_late)
        late_incidents_add(batch, !plans.needs_stack || python_calls_are_followed());
}

static void walk_job(struct backlog_job *job)
{
    charge_batch(&job->batch, job->is_selected);
    python_calls_finish_check(&job->python_check);
}

/* The worker cannot ask the controller, or look at generated code. */
static bool worker_can_walk(const struct stream_batch *batch)
{
    if (batch->detail != STREAM_STRETCHES || costs.options.is_sliced || generated_scopes_exist())
        return false;
    for (; costs.known_pieces < batch->piece_count; costs.known_pieces++) {
        const struct piece *piece = &batch->pieces[costs.known_pieces];
        if (!scopes_cover(piece->address, piece->address + piece->size))
            return false;
    }
    uint64_t first = batch->pieces[batch->records->piece].address;
    return scopes_cover(first, first + 1) && scopes_cover(batch->next_pc, batch->next_pc + 1);
}

static void consume(const struct stream_batch *batch)
{
    static const struct backlog_work walking = {.run = walk_job, .recall = backlog_clear};
    bool is_selected = analysis_selects_running();
    struct backlog_job job = {*batch, .is_selected = is_selected};
    if (worker_can_walk(batch) && python_calls_prepare_check(batch, &job.python_check) &&
        backlog_add(&walking, &job))
        return;
    if (!costs.simulation)
        backlog_clear();
    charge_batch(batch, is_selected);
    costs.known_pieces = batch->piece_count;
    python_calls_check(batch);
}

/* A question for each function would slow short processes, which have one for each batch. Scopes
 * are learnt only while the worker has no use for them. */
static struct code_region find_region(uint64_t address, bool is_busy)
{
    if (is_busy && !scopes_cover(address, address + 1)) {
        backlog_clear();
        scopes_want(address);
        scopes_learn();
    }
    return scopes_region_at(address);
}

static struct cache_geometry geometry_from(struct cache_shape shape)
{
    return (struct cache_geometry){shape.size, shape.ways, shape.line};
}

static void charge_time(const struct sample_point *point)
{
    const struct registers *registers = &replay_running_thread()->cpu.registers;
    shadow_threads_resume(registers->rip, registers->rsp, analysis_selects_running());
    bool counts = call_stack_counts(call_stacks.running);
    if (costs.options.lists_time)
        SEND_ROW(time_place,
                 {*point, counts, counts ? call_stacks.running->top->edge->callee->row : 0});
    else if (counts)
        walk_charge(costs.options.weight, 1 + COST_TIME, point->weight);
}

static struct error *attach(const void *given)
{
    const struct costs_options *options = given;
    costs.options = *options;
    if (options->caches || options->branches || options->work) {
        const struct simulation_options wanted = {options->caches,
                                                  options->branches,
                                                  geometry_from(options->geometries.items[0]),
                                                  geometry_from(options->geometries.items[1]),
                                                  geometry_from(options->geometries.items[2]),
                                                  options->work};
        TRY(simulation_create(&wanted, &costs.simulation));
        late_incidents_begin(costs.simulation);
    }
    ledger.keeps_sites = options->wants_details;
    ledger.width = options->wants_details && costs.simulation ? EVENT_COUNT : 1;
    call_stacks.has_focus = options->has_focus;
    call_stacks.has_filter = options->has_focus || options->has_ignore;
    call_stacks.is_observed = options->wants_tree || options->watches_calls;
    if (options->wants_tree)
        tree_begin(options->is_sliced);
    if (options->time)
        points_follow(points_of_plan, charge_time);
    guesses_begin(options);
    watched_calls_begin(options->wanted_call);
    plans_begin(costs.simulation);
    costs.known_pieces = plans_count();
    if (options->follows_python)
        python_calls_begin(options->watches_calls);
    enum stream_detail detail = options->work ? STREAM_REPEATS : STREAM_PIECES;
    costs.takes_stretches = !costs.simulation && !(options->wants_details && options->counts) &&
                            !options->watches_calls && !options->has_inlines;
    if (costs.takes_stretches)
        analysis_stream_stretches(find_region, consume);
    else
        analysis_stream(options->caches ? STREAM_ACCESSES : detail, consume);
    return NULL;
}

static void charge_kernel_work(uint64_t work)
{
    call_stacks.is_selected = analysis_selects_running();
    if (work && call_stack_counts(call_stacks.running))
        walk_charge(costs.options.weight, 1 + COST_KERNEL_WORK, work);
}

static void after_event(const struct record *event)
{
    const struct replay_thread *thread = replay_running_thread();
    if (costs.options.work && event->kind == RECORD_SYSCALL)
        charge_kernel_work(WORK_OF_SYSTEM_CALL);
    if (costs.options.work && event->kind == RECORD_RETURN)
        charge_kernel_work(work_of_transfer(thread->call.number, &thread->cpu.registers));
    shadow_threads_after_event(event);
    /* Such code has no regions, and a stretch for each piece costs more than a record. */
    if (costs.takes_stretches && generated_scopes_have_names()) {
        costs.takes_stretches = false;
        analysis_stream(STREAM_PIECES, consume);
    }
    if (!costs.options.wants_details)
        interpreted_calls_watch();
}

static void send_caches(void)
{
    const struct simulation_options *used = simulation_geometry(costs.simulation);
    const struct cache_geometry caches[] = {used->i1, used->d1, used->last_level};
    for (const struct cache_geometry *cache = caches; cache < caches + COUNT_OF(caches); cache++)
        SEND_ROW(cache_shape, {cache->bytes, cache->ways, cache->line_bytes});
}

static void finish(void)
{
    call_stacks_run(NULL);
    ARRAY_FOR_EACH(stack, &call_stacks.all)
        guesses_hand_over(*stack, false);
    plans_settle();
    ledger_send(costs.options.is_sliced);
    tree_send();
    if (costs.options.caches)
        send_caches();
    if (costs.options.wants_details)
        details_send();
    if (costs.options.watches_calls)
        watched_calls_send();
    python_calls_send_problems();
    SEND_ROW(costs_summary,
             {transfers_times_lost(), tree_largest_dropped(), python_calls_missed()});
}

/* Plans, scopes and shortcuts last. They must refer to nothing else, and no piece may be left to be
 * planned while its code is away. */
static bool prepare_renewal(void)
{
    if (costs.simulation || costs.options.wants_details || costs.options.is_sliced ||
        costs.options.guesses_stacks || python_calls_are_followed() || generated_scopes_exist() ||
        plans_count() != stream_piece_count())
        return false;
    ledger_clear();
    return true;
}

static void on_module_loaded(struct loaded_module *module)
{
    scopes_add_module(module);
    goroutines_follow(module);
    python_calls_look_in(module);
}

static void on_module_unloaded(struct loaded_module *module)
{
    scopes_remove_module(module);
    python_sites_forget(module->start, module->end);
}

const struct analysis costs_analysis = {
    .attach = attach,
    .on_module_loaded = on_module_loaded,
    .on_module_unloaded = on_module_unloaded,
    .on_start = shadow_threads_follow,
    .before_event = shadow_threads_before_event,
    .after_event = after_event,
    .finish = finish,
    .prepare_renewal = prepare_renewal,
};
