/* The second replay, for a process with findings: the stacks of their accesses and calls, the times
 * of the earlier accesses, and what is at their addresses. It needs no stream. */
#include <sys/param.h>

#include "analyses/heap/tracking/allocators.h"
#include "analyses/races/calls.h"
#include "analyses/races/code.h"
#include "analyses/races/speculation.h"
#include "analyses/races/touching.h"
#include "analyses/stacks.h"
#include "analyses/variables.h"

struct watched {
    uint64_t address;
    uint32_t query;
};

/* An instruction that searches are waiting at. */
struct searched {
    ARRAY(uint32_t) queries;
};

static struct {
    const struct race_query *queries;
    size_t count, next, answered, loads_followed;
    ARRAY(struct watched) watched; /* By address. */
    struct race_block *blocks;     /* By query: the latest that has held its address. */
    struct map searched;           /* By pc. */
    ARRAY(uint32_t) call_searches;
    bool has_call_queries;
    struct walked_stack walked;
} details;

static struct race_moment moment_at(const struct registers *registers, uint64_t time)
{
    uint32_t stack = stacks_take(registers, SIZE_MAX, &details.walked);
    return (struct race_moment){time, registers->rip, stack, replay_running_thread()->tid};
}

static void stop_if_done(void)
{
    if (details.answered == details.count && !details.loads_followed)
        analysis_stop(NULL);
}

static void send_answer(struct race_answer answer)
{
    SEND_ROW(race_answer, answer);
    details.answered++;
}

/* Accesses */

static void on_load_judged(uint32_t query, enum value_fate fate)
{
    if (fate != VALUE_USED)
        SEND_ROW(unused_load, {query, fate == VALUE_UNUSED});
    details.loads_followed--;
    stop_if_done();
}

static void follow_load(uint32_t query, const struct registers *registers)
{
    details.loads_followed++;
    speculation_follow(registers, query, on_load_judged);
}

static void on_searched(void *context, const struct registers *registers)
{
    struct searched *searched = context;
    for (size_t index = searched->queries.count; index-- > 0;) {
        struct race_answer answer = {.query = searched->queries.items[index]};
        const struct race_query *query = &details.queries[answer.query];
        if (query->tid != replay_running_thread()->tid ||
            !instruction_touches(registers, query->address, &answer.start, &answer.size))
            continue;
        answer.moment = moment_at(registers, replay_position().time);
        send_answer(answer);
        follow_load(answer.query, registers);
        searched->queries.items[index] = searched->queries.items[--searched->queries.count];
    }
    if (!searched->queries.count)
        probe_drop(registers->rip, on_searched);
}

static void start_search(uint32_t number)
{
    const struct race_query *query = &details.queries[number];
    if (query->caller) {
        ARRAY_PUSH(&details.call_searches, number);
        return;
    }
    struct searched *searched = map_object(&details.searched, query->pc, sizeof(*searched));
    ARRAY_PUSH(&searched->queries, number);
    if (searched->queries.count == 1)
        probe_add(query->pc, on_searched, searched);
}

static void on_call_access(const struct call_access *access)
{
    for (size_t index = details.call_searches.count; index-- > 0;) {
        uint32_t number = details.call_searches.items[index];
        const struct race_query *query = &details.queries[number];
        if (query->tid != replay_running_thread()->tid || query->caller != access->caller ||
            query->address - access->address >= access->size)
            continue;
        send_answer((struct race_answer){number, moment_at(access->entry, access->time),
                                         access->address, access->size});
        details.call_searches.items[index] =
            details.call_searches.items[--details.call_searches.count];
    }
    stop_if_done();
}

/* What is at an address */

static void on_allocation(const struct call_access *block, uint64_t room)
{
    (void)room;
    size_t index = ARRAY_COUNT_UNTIL(&details.watched, address, block->address - 1);
    struct race_moment made = {0};
    for (; index < details.watched.count; index++) {
        const struct watched *watched = &details.watched.items[index];
        if (watched->address - block->address >= block->size)
            break;
        if (watched->query < details.next)
            continue;
        if (!made.time)
            made = moment_at(block->entry, block->time);
        details.blocks[watched->query] =
            (struct race_block){watched->query, block->address, block->size, made};
    }
}

static void send_place(uint32_t number, uint64_t address)
{
    struct static_address variable = static_address_of(address);
    if (variable.file.blob) {
        SEND_ROW(race_static, {number, variable});
        return;
    }
    struct race_frame row = {.query = number};
    if (frame_holding(address, &row.frame))
        SEND_ROW(race_frame, row);
    else if (details.blocks[number].address)
        SEND_ROW(race_block, details.blocks[number]);
}

/* Points */

static const struct sample_point *next_point(void)
{
    static struct sample_point point;
    if (details.next == details.count)
        return NULL;
    const struct race_query *query = &details.queries[details.next];
    point = (struct sample_point){query->time, query->is_search ? 0 : query->pc,
                                  .activity = POINT_RUNNING};
    return &point;
}

static void on_point(const struct sample_point *point)
{
    uint32_t number = details.next++;
    const struct race_query *query = &details.queries[number];
    if (query->is_search) {
        start_search(number);
        return;
    }
    const struct registers *registers = &replay_running_thread()->cpu.registers;
    struct race_answer answer = {number, .moment = moment_at(registers, point->time)};
    instruction_touches(registers, query->address, &answer.start, &answer.size);
    send_answer(answer);
    if (query->address)
        send_place(number, query->address);
    if (answer.size)
        follow_load(number, registers);
    stop_if_done();
}

static bool ignores(const struct registers *registers)
{
    (void)registers;
    return false;
}

static int by_address(const void *one, const void *other)
{
    uint64_t first = ((const struct watched *)one)->address;
    uint64_t second = ((const struct watched *)other)->address;
    return (first > second) - (first < second);
}

static struct error *attach(const void *given)
{
    static const struct call_listener listener = {ignores, NULL, on_allocation, on_call_access};
    const struct race_details_options *options = given;
    details.queries = options->queries.items;
    details.count = options->queries.count;
    details.blocks = allocate((details.count + 1) * sizeof(*details.blocks));
    for (uint32_t number = 0; number < details.count; number++) {
        const struct race_query *query = &details.queries[number];
        details.has_call_queries |= query->caller != 0;
        if (!query->is_search && query->address)
            ARRAY_PUSH(&details.watched, (struct watched){query->address, number});
    }
    if (details.watched.count)
        qsort(details.watched.items, details.watched.count, sizeof(struct watched), by_address);
    buffers_listen(&listener);
    allocations_listen(&listener, options->has_own_allocator);
    points_follow(next_point, on_point);
    return NULL;
}

static void on_module_loaded(struct loaded_module *module)
{
    code_note_module(module);
    allocations_probe(module);
    if (details.has_call_queries)
        buffers_probe(module);
}

static void on_module_unloaded(struct loaded_module *module)
{
    code_forget_module(module);
    allocators_forget(module);
    map_remove_range(&details.searched, module->start, module->end, NULL);
}

const struct analysis race_details_analysis = {
    .attach = attach,
    .on_module_loaded = on_module_loaded,
    .on_module_unloaded = on_module_unloaded,
    .finish = stacks_send,
};
