#include "analyses/races/accesses.h"

#include <sys/param.h>

#include "analyses/races/conflicts.h"
#include "analyses/races/objects.h"
#include "analyses/races/sites.h"
#include "analyses/races/threads.h"

/* The steps of so many records stay in the processor's first cache, and their words fit a step's.
 */
#define RECORDS_AT_ONCE 256
#define WORD_SHIFT 48

_Static_assert(offsetof(struct step, word) * 8 == WORD_SHIFT, "the word is at the top");

/* The access that is being looked at. Few need their time, so that is worked out on demand. */
static struct {
    const struct stream_batch *batch; /* NULL in a call. */
    const uint64_t *word;
    size_t record; /* This and the next two may lag behind. */
    const uint64_t *record_words;
    uint64_t time;
    struct clock *thread;
    /* The latest load of an atomic variable, which a thread that spins repeats to no effect. */
    struct {
        uint64_t address;
        access_t access;
        uint32_t generation;
    } load;
} at;

static uint64_t now(void)
{
    while (at.batch) {
        const struct stream_record *record = &at.batch->records[at.record];
        const uint64_t *next = at.record_words + at.batch->pieces[record->piece].access_count;
        if (next > at.word)
            break;
        at.record_words = next;
        at.record++;
        at.time += record->ending != PIECE_GOES_ON;
    }
    return at.time;
}

static void on_conflict(epoch_t epoch, access_t earlier, access_t later, uint64_t address)
{
    conflicts_add(epoch, earlier, later, address, now);
}

void accesses_begin(void)
{
    histories_begin(on_conflict);
}

/* Of the cell that holds the address, those up to the end. */
static inline access_t bytes_in_cell(uint64_t address, uint64_t end)
{
    unsigned offset = address % CELL_BYTES;
    return ((1U << MIN(end - address, CELL_BYTES - offset)) - 1) << offset;
}

#define FOR_EACH_CELL(address, start, end) \
    for (uint64_t address = (start); address < (end); address += CELL_BYTES - address % CELL_BYTES)

static void add_to_cells(uint64_t start, uint64_t end, access_t access)
{
    FOR_EACH_CELL(address, start, end)
        histories_add(cell_at(address), access | bytes_in_cell(address, end), address);
}

/* Atomics */

static bool acquire_range(uint64_t start, uint64_t end)
{
    bool has_learnt = false;
    FOR_EACH_CELL(address, start, end)
        if (*cell_at(address) & CELL_MARK)
            has_learnt |= clock_acquire(at.thread, &object_find(address)->clock);
    return has_learnt;
}

static void release_to(struct sync_object *object)
{
    clock_release(at.thread, &object->clock, now());
    histories_select(at.thread);
}

/* A relaxed operation orders nothing, and leaves earlier releases in force. */
static void take_atomic(uint64_t start, uint64_t end, access_t access, bool orders)
{
    struct site *site = site_of(access);
    bool is_write = access & IS_WRITE;
    if (orders && (!is_write || !site->is_move))
        site->has_ordered |= acquire_range(start, end);
    add_to_cells(start, end, access | IS_ATOMIC);
    struct sync_object *object = object_at(start);
    object->atomic_bytes |= bytes_in_cell(start, end);
    if (orders && is_write)
        release_to(object);
}

/* A move to or from an atomic variable is most likely atomic too. Its conflicts with atomics are
 * reported all the same, for the controller to judge. */
static void take_guess(uint64_t start, uint64_t end, access_t access)
{
    if (!(access & IS_WRITE)) {
        histories_compare_with_atomics(cell_at(start),
                                       access | IS_GUESSED | bytes_in_cell(start, end), start);
        acquire_range(start, end);
    }
    add_to_cells(start, end, access | IS_GUESSED);
    if (access & IS_WRITE)
        release_to(object_at(start));
}

static void take_runtime(uint64_t start, uint64_t end, access_t access)
{
    if (!(access & IS_WRITE) || !site_of(access)->is_move)
        acquire_range(start, end);
    if (access & IS_WRITE)
        release_to(object_at(start));
}

/* Plain accesses */

static bool is_atomic_variable(uint64_t start, uint64_t end)
{
    return *cell_at(start) & CELL_MARK && start % (end - start) == 0 &&
           object_find(start)->atomic_bytes & bytes_in_cell(start, end);
}

/* Writing over a lock or the like makes a new one, as a constructor does. */
static void take_slowly(cell_t *cell, uint64_t address, access_t access)
{
    if (*cell & CELL_MARK && access & IS_WRITE) {
        unsigned atomic_bytes = object_find(address)->atomic_bytes;
        if ((atomic_bytes & access) == atomic_bytes)
            object_end(address);
    }
    histories_add(cell, access, address);
}

static void take_range(uint64_t start, uint64_t end, access_t access)
{
    FOR_EACH_CELL(address, start, end) {
        cell_t *cell = cell_at(address);
        access_t part = access | bytes_in_cell(address, end);
        cell_t before = *cell;
        if (!histories_add_quickly(cell, part)) {
            take_slowly(cell, address, part);
            continue;
        }
        if ((part & ACCESS_BYTES) != ACCESS_BYTES)
            continue;
        /* Its neighbours mostly have the same history. */
        uint64_t last = MIN(end, (address | (CHUNK_BYTES - 1)) + 1) - CELL_BYTES;
        for (cell_t after = *cell; address + CELL_BYTES <= last && cell[1] == before;
             address += CELL_BYTES)
            *++cell = after;
    }
}

static void take_spans(uint64_t word, access_t access)
{
    size_t count;
    const struct span *spans = stream_spans(at.batch, word, &count);
    for (const struct span *span = spans; span < spans + count; span++)
        take_range(span->address, span->address + span->count * span->size,
                   (access & ~IS_WRITE) | (span->kind & ACCESS_WRITE ? IS_WRITE : 0));
}

static __attribute__((noinline)) void take_step(struct step step, const uint64_t *word)
{
    uint64_t start = *word, end = start + step.size;
    at.word = word;
    if (step.action == ACTION_VARYING) {
        take_spans(start, step.access);
        return;
    }
    if (step.action == ACTION_RUNTIME)
        take_runtime(start, end, step.access);
    else if (step.action != ACTION_PLAIN)
        take_atomic(start, end, step.access, step.action == ACTION_ATOMIC);
    else if (is_atomic_variable(start, end) && site_of(step.access)->is_move)
        take_guess(start, end, step.access);
    else
        take_range(start, end, step.access);
    if (!(step.access & IS_WRITE))
        at.load = (__typeof__(at.load)){start, step.access, histories.generation};
}

static inline bool repeats_load(struct step step, uint64_t address)
{
    return address == at.load.address && step.access == at.load.access &&
           histories.generation == at.load.generation;
}

static inline bool take_quickly(struct step step, uint64_t address)
{
    unsigned offset = address % CELL_BYTES;
    if (step.action != ACTION_PLAIN)
        return false;
    cell_t *cell = cell_at(address);
    if (offset + step.size <= CELL_BYTES)
        return histories_add_quickly(cell, step.access | ((1U << step.size) - 1) << offset);
    if (step.size != 2 * CELL_BYTES || address % (2UL * CELL_BYTES))
        return false;
    if (cell[0] != cell[1])
        return histories_add_quickly(cell, step.access | ACCESS_BYTES) &&
               histories_add_quickly(cell + 1, step.access | ACCESS_BYTES);
    bool is_done = histories_add_quickly(cell, step.access | ACCESS_BYTES);
    cell[1] = cell[0];
    return is_done;
}

/* Two flat passes, as a loop over each record's accesses would end unpredictably. Gives the words
 * of the next record. */
static const uint64_t *take_records(const struct stream_record *records, size_t count,
                                    const struct plan *plans, const uint64_t *words)
{
    static uint64_t steps[RECORDS_AT_ONCE * UINT8_MAX + STEPS_AT_ONCE];
    uint64_t *end = steps, word_count = 0;
    for (size_t index = 0; index < count; index++) {
        struct plan plan = plans[records[index].piece];
        size_t done = 0;
        do {
            uint64_t __attribute__((vector_size(STEPS_AT_ONCE * sizeof(uint64_t)))) some;
            memcpy(&some, plan.steps + done, sizeof(some));
            some += word_count << WORD_SHIFT;
            memcpy(end + done, &some, sizeof(some));
        } while ((done += STEPS_AT_ONCE) < plan.step_count);
        end += plan.step_count;
        word_count += plan.word_count;
    }
    for (const uint64_t *each = steps; each < end; each++) {
        struct step step;
        memcpy(&step, each, sizeof(step));
        if (!take_quickly(step, words[step.word]) && !repeats_load(step, words[step.word]))
            take_step(step, words + step.word);
    }
    return words + word_count;
}

/* A wait that began before the recording, or is cancelled, has no return that is seen. */
static void leave_unseen_wait(struct race_thread *thread, const struct stream_batch *batch,
                              const struct plan *plans)
{
    size_t index = 0;
    while (index < batch->count && plans[batch->records[index].piece].is_unseen)
        index++;
    if (index == batch->count)
        return;
    if (thread->waiting_mutex)
        thread_acquire(&object_at(thread->waiting_mutex)->clock);
    if (!TAKE(thread->may_be_in_unseen_call, false))
        return;
    struct clock all = {0};
    race_threads_release_all(&all);
    thread_acquire(&all);
    clock_clear(&all);
}

void accesses_take_batch(const struct stream_batch *batch)
{
    struct race_thread *thread = race_thread_running();
    const struct plan *plans = sites_plans(batch);
    if (thread->waiting_mutex || thread->may_be_in_unseen_call)
        leave_unseen_wait(thread, batch, plans);
    at = (__typeof__(at)){batch, .record_words = batch->addresses, .time = batch->time,
                          .thread = &thread->clock};
    histories_select(at.thread);
    const uint64_t *words = batch->addresses;
    size_t index = 0;
    while (index < batch->count && batch->records[index].stack_pointer <= thread->muted_below)
        words += plans[batch->records[index++].piece].word_count;
    if (batch->records[index].stack_pointer > thread->muted_below)
        thread->muted_below = 0;
    for (; index < batch->count; index += RECORDS_AT_ONCE)
        words = take_records(batch->records + index, MIN(batch->count - index, RECORDS_AT_ONCE),
                             plans, words);
}

void accesses_take_call(const struct call_access *call)
{
    at = (__typeof__(at)){.time = call->time, .thread = &race_thread_running()->clock};
    histories_select(at.thread);
    access_t access = sites_call(call->entry->rip, call->caller, call->is_write);
    uint64_t start = call->address, end = range_end(start, call->size);
    uint64_t first_end = call->frees ? MIN(end, start + PAGE_BYTES) : end;
    take_range(TAKE(start, first_end), first_end, access);
    /* Past its first page, a freed block gets no cells where nobody has touched it. */
    for (uint64_t part_end; cells_first_part(&start, end, &part_end); start = part_end)
        take_range(start, part_end, access);
}
