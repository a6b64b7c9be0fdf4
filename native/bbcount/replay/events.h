/* Follows a process's stream: checks each event against the guest, and applies it. */
#pragma once

#include "bbcount/replay/replay.h"

/* Begins a stream, and applies its START event. A forked child's goes on from the present state. */
struct error *events_begin(struct log *log, uint32_t process);
/* Frees what reading it took. */
void events_end(void);

/* In place of events_begin: applies the records of a saved state. The effects that are due there
 * remain. */
struct error *events_restore(struct log *log, uint32_t process, const void *records, size_t size);
/* Give the first and the last record of one. */
void events_save_start(record_sink *sink);
void events_save_end(record_sink *sink);

/* The event that is due next; NULL when the stream has ended. */
const struct record *events_next(void);
/* Checks the guest against that event and applies it, without its effects. A call's instruction is
 * `length` bytes long. */
struct error *events_apply(unsigned length);
/* Applies the effects that follow, up to the next event or to those that await a later position. */
struct error *events_apply_effects(void);
/* That position, which comes before the next event; or POSITION_END. */
struct position events_awaited_position(void);
/* Says that all the events before the block that is about to start have been applied. */
void events_start_block(void);

/* The rolling hash so far. */
uint64_t events_hash(void);
/* As `on_waiting` in struct log_cursor. */
void events_report_waits(void (*on_waiting)(void));

/* Receives the guest's output; may be NULL. */
void events_send_output(void (*on_output)(unsigned, uint64_t, const void *, size_t));

/* Says where the replay left its recording, with what was expected there. */
struct error *events_diverged(const char *format, ...) PRINTF_LIKE(1);
