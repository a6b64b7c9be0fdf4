/* Part of this file is light: see buffers.h. */
#include "bbcount/translate/instrument/buffers.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/guest/layout.h"
#include "bbcount/translate/hooks.h"
#include "bbcount/translate/instrument/pieces.h"
#include "bbcount/translate/instrument/records.h"
#include "bbcount/translate/instrument/spans.h"
#include "bbcount/translate/instrument_data.h"
#include "bbcount/translate/run.h"
#include "bbcount/translate/translation.h"
#include "support/lasting.h"
#include "support/memory.h"

/* Enough to make the guard's fault cheap, and few enough to stay in the processor's second cache.
 */
#define RECORD_CAPACITY 24576
#define RECORD_CAPACITY_WITH_ACCESSES 12288
#define SPAN_CAPACITY 16384
#define NOTE_CAPACITY 8192

struct storage {
    struct span spans[SPAN_CAPACITY];
    struct stream_note notes[NOTE_CAPACITY];
    uint64_t addresses[RECORD_CAPACITY_WITH_ACCESSES * FRAGMENT_INSTRUCTIONS * MOST_OPERANDS];
    /* The guard starts within the last record, after its stack pointer. */
    uint8_t padding[PAGE_BYTES - sizeof(uint64_t)];
    struct stream_record records[RECORD_CAPACITY + 1];
};

#define GUARD_OFFSET (offsetof(struct storage, records[RECORD_CAPACITY]) + sizeof(uint64_t))
_Static_assert(GUARD_OFFSET % PAGE_BYTES == 0, "the guard is a page");
#define STORAGE_BYTES (GUARD_OFFSET + PAGE_BYTES)
#define STORAGE_COUNT (STREAM_MOST_KEPT + 1)

static LASTING char *storages;
static struct {
    enum stream_detail state;
    stream_consumer *consumer;
    region_finder *find_region;
    struct storage *storage; /* The one in use. It changes only when a batch is kept. */
    size_t kept_count;
    bool may_keep;        /* The batch that is being delivered. */
    void (*recall)(void); /* NULL if nothing is kept. */
    struct stream_record *first_record;
    size_t span_count, note_count;
    uint64_t time;
} stream;

static struct error *map_storages(void)
{
    char *pages = mmap(NULL, STORAGE_COUNT * STORAGE_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    for (size_t index = 0; index < STORAGE_COUNT; index++)
        if (pages == MAP_FAILED ||
            mprotect(pages + index * STORAGE_BYTES + GUARD_OFFSET, PAGE_BYTES, PROT_NONE) != 0)
            return error_from_errno("cannot map the buffers for counting instructions");
    storages = pages;
    return NULL;
}

struct error *stream_start(enum stream_detail detail, stream_consumer *consumer)
{
    if (!storages)
        TRY(map_storages());
    if (stream.state && stream.state != detail)
        detail = MAX(MAX(stream.state, detail), STREAM_PIECES);
    stream.state = detail;
    stream.consumer = consumer;
    buffers_begin();
    return NULL;
}

void stream_stop(void)
{
    stream.state = STREAM_OFF;
}

void stream_find_regions(region_finder *finder)
{
    stream.find_region = finder;
}

struct code_region buffers_region_at(uint64_t address, bool is_busy)
{
    return stream.find_region(address, is_busy);
}

static uint32_t *first_tally(void)
{
    return (uint32_t *)((char *)stream.first_record + sizeof(uint64_t));
}

const uint32_t *stream_tallies(const struct stream_batch *batch)
{
    static uint32_t converted[RECORD_CAPACITY];
    if (batch->detail == STREAM_TALLIES)
        return first_tally();
    for (size_t index = 0; index < batch->count; index++) {
        uint32_t number = batch->records[index].piece;
        converted[index] = tally_of(number, &batch->pieces[number]);
    }
    return converted;
}

bool stream_keep(void (*recall)(void))
{
    if (!stream.may_keep)
        return false;
    stream.recall = recall;
    stream.kept_count++;
    return true;
}

static void recall_batches(void)
{
    if (stream.recall)
        TAKE(stream.recall, NULL)();
}

enum stream_detail buffers_state(void)
{
    return stream.state;
}

bool buffers_is_guard(uint64_t address)
{
    return stream.state && address == (uint64_t)stream.storage + GUARD_OFFSET;
}

/* Records are packed, so every other one faults while the guest has the processor check alignment,
 * as the JVM does to tell which processor it has. The handler runs with that check too. */
bool instrument_finish_store(ucontext_t *context)
{
    static const uint8_t store[] = {0x49, 0x89, 0x62, 0x00}; /* mov [RECORD_CURSOR + 0], rsp */
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t cursor = registers[REG_R10], stack_pointer = registers[REG_RSP];
    const volatile uint8_t *code = (const uint8_t *)registers[REG_RIP];
    if (!stream.state || cursor - (uint64_t)stream.storage >= GUARD_OFFSET)
        return false;
    for (size_t index = 0; index < sizeof(store); index++)
        if (code[index] != store[index])
            return false;
    volatile uint32_t *halves = (uint32_t *)cursor;
    halves[0] = stack_pointer;
    halves[1] = stack_pointer >> 32;
    registers[REG_RIP] += sizeof(store);
    return true;
}

void buffers_begin(void)
{
    if (!stream.state)
        return;
    stream.time = guest_time();
    size_t capacity =
        stream.state <= STREAM_PIECES ? RECORD_CAPACITY : RECORD_CAPACITY_WITH_ACCESSES;
    stream.storage =
        (struct storage *)(storages + stream.kept_count % STORAGE_COUNT * STORAGE_BYTES);
    stream.first_record = stream.storage->records + RECORD_CAPACITY - capacity;
    DATA->next_record = stream.first_record;
    DATA->next_address = stream.storage->addresses;
    if (stream.state == STREAM_TALLIES)
        DATA->next_tally = first_tally();
    if (stream.state == STREAM_STRETCHES)
        DATA->instructions = DATA->next_stretch[-1].instructions = 0;
    stream.span_count = stream.note_count = 0;
}

static void append(uint32_t number, uint64_t stack_pointer)
{
    const struct piece *piece = pieces_get(number);
    struct stream_record record = {stack_pointer, .ending = piece->ending, .piece = number};
    if (stream.state == STREAM_TALLIES) {
        *DATA->next_tally++ = tally_of(number, piece);
    } else if (stream.state == STREAM_STRETCHES) {
        *DATA->next_stretch++ = (struct stream_stretch){record, {record}};
        DATA->instructions += piece->instruction_count;
    } else {
        *DATA->next_record++ = record;
        DATA->next_address += piece->access_count;
    }
}

/* The part of the piece that lies before the guest's rip. False if there is none. */
static bool find_completed(const struct piece *whole, uint32_t *number)
{
    size_t completed = 0;
    for (uint64_t pc = whole->address; pc != guest.cpu->registers.rip; completed++) {
        ASSERT(completed < whole->instruction_count);
        pc += whole->lengths[completed];
    }
    if (completed)
        *number = pieces_prefix(*number, completed);
    return completed;
}

static void cut_stretch(void)
{
    struct written_fragment left = records_latest();
    struct piece whole = *pieces_get(left.piece);
    struct stream_stretch *stretch = DATA->next_stretch - 1;
    bool has_run = find_completed(&whole, &left.piece);
    DATA->instructions -= whole.instruction_count;
    if (left.has_record) {
        DATA->next_stretch = stretch;
        if (has_run)
            append(left.piece, stretch->first.stack_pointer);
        return;
    }
    stretch->last = stretch->first;
    if (has_run)
        DATA->instructions += pieces_get(left.piece)->instruction_count;
}

void buffers_cut(void)
{
    if (!stream.state)
        return;
    ASSERT(DATA->next_record > stream.first_record);
    if (stream.state == STREAM_STRETCHES) {
        cut_stretch();
        return;
    }
    struct stream_record record = {0};
    if (stream.state == STREAM_TALLIES)
        record.piece = *--DATA->next_tally >> TALLY_PIECE_SHIFT;
    else
        record = *--DATA->next_record;
    uint32_t number = record.piece;
    struct piece whole = *pieces_get(number);
    DATA->next_address -= whole.access_count;
    if (find_completed(&whole, &number))
        append(number, record.stack_pointer);
}

static void deliver(uint64_t next_pc, bool may_keep)
{
    stream.may_keep = may_keep;
    if (!may_keep || DATA->next_record == stream.first_record)
        recall_batches();
    const struct storage *storage = stream.storage;
    struct stream_batch batch = {
        .detail = stream.state,
        .records = stream.first_record,
        .count = DATA->next_record - stream.first_record,
        .time = stream.time,
        .next_pc = next_pc,
        .addresses = storage->addresses,
        .spans = storage->spans,
        .span_count = stream.span_count,
        .notes = storage->notes,
        .note_count = stream.note_count,
    };
    batch.pieces = pieces_all(&batch.piece_count);
    if (stream.state == STREAM_STRETCHES) {
        ASSERT(DATA->instructions <= UINT32_MAX);
        DATA->next_stretch[-1].instructions = DATA->instructions;
    }
    if (stream.state == STREAM_TALLIES)
        batch.count = DATA->next_tally - first_tally();
    else
        DATA->next_record->stack_pointer = guest.cpu->registers.rsp;
    if (batch.count > 0)
        stream.consumer(&batch);
    buffers_begin();
}

void buffers_recall(void)
{
    if (!stream.recall)
        return;
    recall_batches();
    buffers_begin();
}

void buffers_deliver(void)
{
    if (stream.state)
        deliver(guest.cpu->registers.rip, false);
}

void buffers_deliver_and_go_on(void)
{
    if (stream.state)
        deliver(guest.cpu->registers.rip, true);
}

void buffers_deliver_step(const struct engine_step *step)
{
    static const struct piece_access varying = {.kind = ACCESS_BOTH};
    if (!stream.state)
        return;
    const struct instruction *instruction = step->instruction;
    struct piece piece = {
        .address = instruction->pc,
        .lengths = &instruction->decoded.length,
        .accesses = &varying,
        .size = instruction->decoded.length,
        .instruction_count = 1,
        .access_count = stream.state == STREAM_ACCESSES && step->span_count > 0,
        .ending = step->ending,
    };
    append(pieces_intern(&piece, instruction->bytes), step->stack_pointer);
    for (size_t i = 0; i < step->span_count; i++)
        stream.storage->spans[i] = step->spans[i];
    stream.storage->addresses[0] = buffers_keep_spans(step->span_count);
    stream.time = step->time;
    deliver(step->next_pc, false);
}

struct stream_note *buffers_add_note(uint64_t cursor)
{
    if (stream.note_count == NOTE_CAPACITY)
        return NULL;
    struct stream_note *note = &stream.storage->notes[stream.note_count++];
    note->record = (struct stream_record *)cursor - stream.first_record;
    return note;
}

void buffers_drop_note(void)
{
    stream.note_count--;
}

struct span *buffers_room_for_spans(void)
{
    bool has_room = stream.span_count + MOST_SPANS <= SPAN_CAPACITY;
    return has_room ? stream.storage->spans + stream.span_count : NULL;
}

uint64_t buffers_keep_spans(size_t count)
{
    uint64_t word = (uint64_t)stream.span_count << 32 | count;
    stream.span_count += count;
    return word;
}
