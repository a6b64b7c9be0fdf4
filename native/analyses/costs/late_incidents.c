#include "analyses/costs/late_incidents.h"

#include "analyses/costs/backlog.h"

static struct {
    struct simulation *simulation;
    struct backlog_job job; /* The next. */
} late;

void late_incidents_begin(struct simulation *simulation)
{
    late.simulation = simulation;
}

owner_list *late_incidents_owners(void)
{
    late.job.owners.count = 0;
    return &late.job.owners;
}

static void simulate(struct backlog_job *job)
{
    simulation_run(late.simulation, &job->batch, &job->incidents);
}

static const struct scope *scope_of(const struct plan *plan, const struct incident *incident)
{
    const struct scope *scope = plan->start.scope;
    for (size_t part = 1; part < plan->segment_count; part++)
        if (incident->instruction >= plan->segments[part].first)
            scope = plan->segments[part].start.scope;
    return scope;
}

static void charge(const struct backlog_job *job)
{
    if (!job->is_selected)
        return;
    struct plans plans = plans_for(&job->batch);
    const struct owner *changes = job->owners.items;
    size_t passed = 0;
    for (const struct incident *each = job->incidents.items; each->record != UINT32_MAX; each++) {
        size_t piece = job->batch.records[each->record].piece;
        struct account *account = plans.accounts[piece];
        if (!account && !(plans.needs_stack && plans.needs_stack[piece]))
            account = scope_account(scope_of(&plans.all[piece], each));
        if (!account) {
            while (passed < job->owners.count && changes[passed].record <= each->record)
                passed++;
            ASSERT(passed > 0);
            account = changes[passed - 1].account;
        }
        account->own[1 + each->cost] += each->count;
    }
}

void late_incidents_add(const struct stream_batch *batch, bool may_wait)
{
    static const struct backlog_work work = {simulate, charge, backlog_clear};
    late.job.batch = *batch;
    late.job.is_selected = call_stacks.is_selected;
    if (may_wait && backlog_add(&work, &late.job))
        return;
    backlog_clear();
    simulate(&late.job);
    charge(&late.job);
}
