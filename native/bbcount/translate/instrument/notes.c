/* notes_visit is light: see context.h. */
#include "bbcount/translate/instrument/notes.h"

#include "bbcount/translate/cache.h"
#include "bbcount/translate/instrument/buffers.h"
#include "bbcount/translate/pins.h"

static struct {
    const struct note_taker *taker;
    bool has_stopped;
} notes;

void stream_note_at(uint64_t address, const struct note_taker *taker)
{
    if (taker)
        notes.taker = taker;
    translation_set_note(address, taker);
    cache_remove_at_breakpoint(address);
}

/* A function of its own, so that the test of light code can tell this indirect call from others. */
__attribute__((noinline)) static bool offer_note(uint64_t stack_pointer, struct stream_note *note)
{
    return notes.taker->take(stack_pointer, note->content);
}

bool notes_visit(const struct registers *registers)
{
    if (TAKE(notes.has_stopped, false))
        return true;
    struct stream_note *note = buffers_add_note(registers->all[RECORD_CURSOR]);
    if (note && offer_note(registers->rsp, note))
        return true;
    if (note)
        buffers_drop_note();
    return false;
}

void notes_stop(void)
{
    buffers_deliver();
    notes.taker->stop();
    notes.has_stopped = true;
}

void notes_end_run(void)
{
    notes.has_stopped = false;
}
