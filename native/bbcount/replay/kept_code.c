#include "bbcount/replay/kept_code.h"

#include <string.h>
#include <sys/mman.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/translate/cache.h"
#include "bbcount/translate/groups.h"
#include "bbcount/translate/planning.h"
#include "bbcount/translate/watch.h"
#include "support/array.h"
#include "support/intervals.h"
#include "support/lasting.h"

/* Many short runs of a program spend most of their blocks in cold code, and to find that out would
 * cost all that had been translated by then. */
#define MANY_RUNS 4
#define SHORT_RUN_BLOCKS (1 << 27)

/* No mapping that can be executed overlaps any of these. */
static LASTING ARRAY(struct mapping) awaited;
/* Code that nothing has changed since it was mapped from its file. */
static struct intervals intact;

static void forget(uint64_t start, uint64_t end)
{
    intervals_remove(&intact, start, end);
    cache_remove_range(start, end);
}

void kept_code_prepare(void)
{
    watch_begin(forget);
}

void kept_code_plan(const struct log *log, const struct log_process *process)
{
    const struct log_contents *contents = log_contents(log);
    if (!contents->has_only_peers || process->blocks >= SHORT_RUN_BLOCKS)
        return;
    size_t runs = 0;
    for (size_t index = 0; index < contents->process_count && runs < MANY_RUNS; index++) {
        const struct log_process *other = contents->processes[index];
        runs += other->origin == PROCESS_EXECUTED &&
                strcmp(other->executable, process->executable) == 0;
    }
    if (runs == MANY_RUNS)
        planning_expect_cold_code();
}

static bool is_back(const struct mapping *old)
{
    struct mapping now;
    return !intervals_first_gap(&intact, old->start, old->end, &(struct interval){0}) &&
           space_first_part(old->start, old->end, &now) && now.end == old->end &&
           now.blob == old->blob && now.blob_offset == old->blob_offset && now.name == old->name;
}

static bool has_code(uint64_t start, uint64_t end)
{
    FOR_EACH_MAPPING(mapping, start, end)
        if (mapping->protection & PROT_EXEC)
            return true;
    return false;
}

static void settle_awaited(void)
{
    for (size_t index = awaited.count; index-- > 0;) {
        struct mapping *old = &awaited.items[index];
        if (!has_code(old->start, old->end))
            continue;
        if (!is_back(old))
            cache_remove_range(old->start, old->end);
        *old = awaited.items[--awaited.count];
    }
}

void kept_code_follow(const struct record *effect)
{
    const struct mapping *mapped =
        effect->kind == RECORD_MAP ? space_find(effect->map.address) : NULL;
    if (groups_can_share(mapped))
        intervals_add(&intact, effect->map.address, effect->map.address + effect->map.length);
    if ((mapped && (mapped->protection & PROT_EXEC)) || effect->kind == RECORD_MOVE ||
        (effect->kind == RECORD_PROTECT && (effect->protect.protection & PROT_EXEC)))
        settle_awaited();
}

void kept_code_stop_awaiting(void)
{
    ARRAY_FOR_EACH(old, &awaited)
        cache_remove_range(old->start, old->end);
    awaited.count = 0;
}

void kept_code_end_process(void)
{
    FOR_EACH_MAPPING(mapping, 0, UINT64_MAX) {
        if (!(mapping->protection & PROT_EXEC))
            continue;
        FOR_EACH_GAP(changed, &intact, mapping->start, mapping->end)
            cache_remove_range(changed.start, changed.end);
        FOR_EACH_INTERVAL(part, &intact, mapping->start, mapping->end)
            ARRAY_PUSH(&awaited, mapping_at(mapping, part.start, part.end));
    }
}
