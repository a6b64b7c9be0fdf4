#include "bbcount/replay/events.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "bbcount/guest/hash.h"
#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/vectors.h"
#include "bbcount/kernel/table.h"
#include "bbcount/replay/causes.h"
#include "bbcount/replay/contexts.h"
#include "bbcount/replay/mappings.h"
#include "bbcount/replay/setting.h"
#include "bbcount/replay/state.h"
#include "bbcount/translate/hooks.h"
#include "bbcount/translate/run.h"
#include "bbcount/translate/weaver.h"
#include "replaylog/cursor.h"
#include "support/memory.h"
#include "support/numbers.h"

static struct {
    struct log_cursor cursor; /* Its record is the next to apply. */
    struct log_mark before;   /* Where that begins. */
    bool ended;
    bool is_restoring; /* The records come from a state in the index. */
    /* While that is a REACHED which still lies ahead, this one is at the next event. */
    struct log_cursor ahead;
    uint64_t events_ahead; /* That it has come to. */
    bool awaits_position, has_none_ahead;

    uint64_t number; /* Of the latest event. */
    struct record latest;
    uint64_t hash;
    uint64_t compared_hash; /* The latest of which a byte or more has matched. */
    uint64_t hashed_before; /* The block that comes straight after the latest hashed event, or 0. */
    void (*on_output)(unsigned stream, uint64_t stamp, const void *bytes, size_t size);
} events;

const struct log_process *replay_process(void)
{
    return log_process(events.cursor.log, events.cursor.process);
}

const struct record *events_next(void)
{
    if (events.awaits_position)
        return events.has_none_ahead ? NULL : &events.ahead.record;
    return events.ended ? NULL : &events.cursor.record;
}

static struct position reached_position(void)
{
    const struct record *effect = &events.cursor.record;
    uint64_t time = events.cursor.at.clock.time;
    return (struct position){time + MIN(effect->reached.blocks, UINT64_MAX - time),
                             effect->reached.pc};
}

struct position events_awaited_position(void)
{
    return events.awaits_position ? reached_position() : POSITION_END;
}

uint64_t events_hash(void)
{
    return events.hash;
}

struct record_clock replay_clock(void)
{
    return (struct record_clock){events.latest.time, events.latest.stamp};
}

void events_send_output(void (*on_output)(unsigned, uint64_t, const void *, size_t))
{
    events.on_output = on_output;
}

void events_report_waits(void (*on_waiting)(void))
{
    events.cursor.on_waiting = on_waiting;
}

static char *describe(const struct record *event)
{
    switch (event->kind) {
    case RECORD_SYSCALL:
    case RECORD_VDSO_CALL:
        if (syscall_name(event->syscall.number))
            return format_text("the call to %s", syscall_name(event->syscall.number));
        return format_text("system call %" PRIu64, event->syscall.number);
    case RECORD_FAULT:
    case RECORD_SIGNAL:
        return format_text("signal %" PRIu64, event->signal.signal);
    case RECORD_INSTRUCTION:
        return format_text("an instruction such as rdtsc");
    case RECORD_SWITCH:
        return format_text("the switch to thread %" PRIu64, event->switched.tid);
    case RECORD_SPLIT:
    case RECORD_STALE:
        return format_text("a switch of threads inside a block");
    case RECORD_RETURN:
        return format_text("a call's return");
    default:
        return format_text("a periodic check");
    }
}

/* What every divergence's message ends with. */
static char *describe_outcome(void)
{
    AUTO_FREE char *loss = checks_describe_loss(replay_process()->blocks);
    AUTO_FREE char *causes =
        causes_describe(log_contents(events.cursor.log), events.cursor.process);
    return format_text("; %s%s", loss, causes);
}

static struct error *diverged_at(const struct record *event, uint64_t number, const char *how)
{
    AUTO_FREE char *what = describe(event);
    AUTO_FREE char *difference =
        *replay_processor() ? causes_describe_processor(replay_processor()) : NULL;
    AUTO_FREE char *now = with_commas(MIN(guest_time(), event->time));
    AUTO_FREE char *ordinal = with_commas(number);
    AUTO_FREE char *due = with_commas(event->time);
    AUTO_FREE char *outcome = describe_outcome();
    return error_of_kind(ERROR_DIVERGED,
                         "the replay of process %" PRIu32 " diverged at time %s, at event %s "
                         "(%s at time %s): %s%s%s",
                         events.cursor.process, now, ordinal, what, due, how, outcome,
                         difference ?: "");
}

struct error *events_diverged(const char *format, ...)
{
    char how[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(how, sizeof(how), format, arguments);
    va_end(arguments);
    if (events_next())
        return diverged_at(events_next(), events.number + 1, how);
    AUTO_FREE char *now = with_commas(guest_time());
    AUTO_FREE char *outcome = describe_outcome();
    return error_of_kind(ERROR_DIVERGED,
                         "the replay of process %" PRIu32
                         " diverged at time %s, after its last event: %s%s",
                         events.cursor.process, now, how, outcome);
}

static struct error *damaged(const struct record *record)
{
    return error_new("the recording is damaged: process %" PRIu32 " has a bad %s record",
                     events.cursor.process, record_name(record->kind));
}

static struct error *advance(void)
{
    events.before = log_cursor_mark(&events.cursor);
    events.ended = !log_cursor_next(&events.cursor);
    return TAKE(events.cursor.error, NULL);
}

static struct error *start_process(const struct record *event)
{
    if (events.number != 1 || !setting_start(event))
        return damaged(event);
    contexts_start_process((int32_t)event->start.tid);
    return NULL;
}

/* The instruction that is about to run overwrites it, so nobody else sees this. */
static bool restore_stale_value(const struct record *event)
{
    return event->stale.size <= sizeof(event->stale.value) &&
           guest_write(event->stale.address, &event->stale.value, event->stale.size);
}

static struct error *change_guest(const struct record *event, unsigned length)
{
    struct registers *registers = &guest.cpu->registers;
    switch (event->kind) {
    case RECORD_START:
        return start_process(event);
    case RECORD_SYSCALL:
    case RECORD_VDSO_CALL:
        registers->flags = event->syscall.flags & GUEST_FLAG_BITS;
        guest_enter_kernel(length);
        registers->r11 = event->syscall.flags;
        contexts_running()->in_call = true;
        return NULL;
    case RECORD_RETURN:
        registers->rax = unzigzag(event->returned.result);
        contexts_running()->in_call = false;
        return NULL;
    case RECORD_INSTRUCTION:
        registers->rip += length;
        guest.inside_block = true;
        return NULL;
    case RECORD_FAULT:
    case RECORD_SPLIT:
        guest_end_block();
        return NULL;
    case RECORD_STALE:
        return restore_stale_value(event) ? NULL : damaged(event);
    case RECORD_SWITCH:
        return contexts_switch((int32_t)event->switched.tid) ? NULL : damaged(event);
    default:
        return NULL;
    }
}

struct error *events_apply(unsigned length)
{
    const struct record *event = &events.cursor.record;
    if (events.awaits_position)
        return events_diverged("the program did not come to where it read shared memory");
    uint64_t hash = hash_event(events.hash, event, &guest.cpu->registers);
    if (event->hash_byte != (uint8_t)hash ||
        (event->kind == RECORD_HEARTBEAT && event->heartbeat.hash != hash))
        return events_diverged("the registers or the output differ from the recording's");
    bool is_hashed = hash != events.hash;
    if (hash != events.compared_hash)
        checks_pass_byte(is_hashed ? event->time - (record_place(event->kind) == BEFORE_BLOCK) : 0);
    if (event->kind == RECORD_HEARTBEAT)
        checks_pass_hash();
    events.hash = events.compared_hash = hash;
    events.number++;
    events.latest = *event;
    if (is_instrumented && length)
        instrument_pass_instruction();
    TRY(change_guest(event, length));
    if (is_hashed)
        events.hashed_before = guest.inside_block ? 0 : guest_time();
    return advance();
}

void events_start_block(void)
{
    if (events.hashed_before == guest_time() && events.hash == events.compared_hash)
        checks_extend(guest_time());
}

static bool set_vectors(const struct record *effect)
{
    struct vector_image image = {0};
    if (effect->size != vectors_size(effect->vectors.components))
        return false;
    memcpy(&image, effect->bytes, effect->size);
    image.present = effect->vectors.components;
    return vectors_set(guest.cpu, &image, VECTORS_ALL);
}

static void send_output(uint64_t stream, const void *bytes, size_t size)
{
    if (events.on_output && (stream == STDOUT_FILENO || stream == STDERR_FILENO))
        events.on_output(stream, events.latest.stamp, bytes, size);
}

static void take_output(const struct record *effect)
{
    static uint8_t piece[RECORD_MAX_BYTES];
    uint64_t address = effect->output.address, length = effect->output.length;
    events.hash = hash_output(events.hash, address, length);
    if (!events.on_output || !effect->output.stream)
        return;
    for (uint64_t done = 0; done < length; done += sizeof(piece)) {
        size_t size = MIN(sizeof(piece), length - done);
        if (!guest_read(address + done, piece, size))
            return;
        send_output(effect->output.stream, piece, size);
    }
}

/* Whether the process is being made from nothing, and none of its code has run. */
static bool is_building(void)
{
    return events.number == 1 && guest_time() == 1 && !guest.inside_block &&
           (events.is_restoring || replay_process()->origin != PROCESS_FORKED);
}

static bool resume(const struct record *effect)
{
    uint64_t time = effect->resumed.time;
    if (!time || time < events.latest.time || time > replay_process()->blocks ||
        !effect->resumed.events)
        return false;
    guest.completed = time - 1;
    events.number = effect->resumed.events;
    events.hash = effect->resumed.hash;
    events.compared_hash = effect->resumed.compared_hash;
    events.hashed_before = effect->resumed.hashed_before;
    checks_learn((struct checked){.time = time});
    return true;
}

static struct error *apply_effect(const struct record *effect)
{
    bool valid = true;
    if (weaver)
        weaver->on_effect(effect);
    switch (effect->kind) {
    case RECORD_CHECK:
        if (effect->check.hash != events.hash)
            return diverged_at(&events.latest, events.number,
                               "the registers or the output have differed from the recording's");
        events.compared_hash = events.hash;
        checks_pass_hash();
        break;
    case RECORD_REGISTER:
        valid = set_register(guest.cpu, effect->reg.index, effect->reg.value);
        break;
    case RECORD_VECTORS:
        valid = set_vectors(effect);
        break;
    case RECORD_OUTPUT:
        take_output(effect);
        break;
    case RECORD_ECHO:
        send_output(effect->echo.stream, effect->bytes, effect->size);
        break;
    case RECORD_THREAD_NEW:
        valid = contexts_add((int32_t)effect->thread_new.tid);
        break;
    case RECORD_THREAD_EXIT:
        valid = contexts_remove((int32_t)effect->thread_exit.tid);
        break;
    case RECORD_THREAD_NAME:
        valid = contexts_rename((int32_t)effect->thread_name.tid, effect->bytes, effect->size);
        break;
    case RECORD_PORTABLE:
        valid = is_building() && setting_make_portable(effect);
        break;
    case RECORD_AUXV:
        setting_keep_auxv(effect, events.is_restoring ? NULL : events.cursor.log,
                          events.cursor.process);
        break;
    case RECORD_PRESENT:
    case RECORD_COPIED:
    case RECORD_THREAD:
    case RECORD_LISTING:
        valid = is_building() && state_apply(events.cursor.log, effect);
        break;
    case RECORD_RESUMED:
        valid = is_building() && resume(effect);
        break;
    case RECORD_MARK:
    case RECORD_REACHED:
    case RECORD_WAITED:
    case RECORD_TIMED:
    case RECORD_USER_TIME:
    case RECORD_KERNEL_TIME:
    case RECORD_TRANSLATED:
        break;
    default:
        return mappings_apply(events.cursor.log, effect);
    }
    return valid ? NULL : damaged(effect);
}

static struct error *look_ahead(void)
{
    struct log_cursor *ahead = &events.ahead;
    if (ahead->at.chunk < events.cursor.at.chunk) {
        struct log_place place = log_cursor_place(&events.cursor);
        TRY(log_cursor_seek(ahead, &place));
        events.events_ahead = events.number;
    }
    while (events.events_ahead <= events.number && log_cursor_next(ahead))
        events.events_ahead += record_place(ahead->record.kind) != EFFECT;
    events.has_none_ahead = events.events_ahead <= events.number;
    return TAKE(ahead->error, NULL);
}

static bool lies_ahead(const struct record *effect)
{
    struct position now = guest_position();
    return effect->kind == RECORD_REACHED &&
           (reached_position().time != now.time || reached_position().pc != now.pc);
}

struct error *events_apply_effects(void)
{
    events.awaits_position = false;
    while (!events.ended && record_place(events.cursor.record.kind) == EFFECT) {
        events.awaits_position = lies_ahead(&events.cursor.record);
        if (events.awaits_position)
            return look_ahead();
        TRY(apply_effect(&events.cursor.record));
        TRY(advance());
    }
    return NULL;
}

void events_end(void)
{
    error_free(log_cursor_close(&events.cursor));
    error_free(log_cursor_close(&events.ahead));
}

static void reset(struct log *log, uint32_t process)
{
    events_end();
    events.cursor = events.ahead = (struct log_cursor){.log = log, .process = process};
    events.awaits_position = false;
    events.number = events.hash = events.compared_hash = events.hashed_before = 0;
    checks_begin();
    guest.completed = 0;
}

struct error *events_begin(struct log *log, uint32_t process)
{
    reset(log, process);
    TRY(advance());
    if (events.ended)
        return error_new("process %" PRIu32 " ended before anything of it was recorded", process);
    if (events.cursor.record.kind != RECORD_START)
        return damaged(&events.cursor.record);
    TRY(events_apply(0));
    return events_apply_effects();
}

/* Saved states */

void events_save_start(record_sink *sink)
{
    struct record_clock clock = events.before.at.clock;
    const char *processor = replay_processor();
    sink(&(struct record){RECORD_START, clock.time, clock.stamp,
                          .start = {(uint32_t)contexts_running()->tid, guest_start_vectors()},
                          processor, strlen(processor)});
}

void events_save_end(record_sink *sink)
{
    struct log_place place = log_mark_place(&events.cursor, &events.before);
    sink(&(struct record){RECORD_RESUMED, .resumed = {guest_time(), events.number, events.hash,
                                                      events.compared_hash, events.hashed_before,
                                                      place.chunk, place.offset}});
}

static struct error *apply_saved(const uint8_t *records, size_t size)
{
    struct record_clock clock = {0};
    struct record record = {0};
    for (size_t done = 0, used; done < size && record.kind != RECORD_RESUMED; done += used) {
        TRY(record_decode(records + done, size - done, &clock, &record, &used));
        if (!used || (done ? record_place(record.kind) != EFFECT : record.kind != RECORD_START))
            return damaged(&record);
        if (!done) {
            events.latest = record;
            events.number = 1;
        }
        TRY(done ? apply_effect(&record) : start_process(&record));
    }
    if (record.kind != RECORD_RESUMED)
        return damaged(&record);
    return log_cursor_seek(&events.cursor,
                           &(struct log_place){record.resumed.chunk, record.resumed.offset, clock,
                                               events.latest.start.tid});
}

struct error *events_restore(struct log *log, uint32_t process, const void *records, size_t size)
{
    reset(log, process);
    events.is_restoring = true;
    struct error *error = apply_saved(records, size);
    events.is_restoring = false;
    return error ?: advance();
}
