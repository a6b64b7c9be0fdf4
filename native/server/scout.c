#include "server/scout.h"

#include "bbcount/replay/ahead.h"
#include "bbcount/translate/instrument/stream.h"
#include "replaylog/growth.h"
#include "server/wire.h"
#include "support/memory.h"

/* A scout goes up to this far beyond its check, so that steps and forks do not each need one. */
#define EXTRA_BLOCKS (1UL << 16)
#define EXTRA_EVENTS 64

static struct error *run_to_check(uint64_t time)
{
    TRY(replay_after_fork());
    replay_observe(&(struct replay_observer){.should_stop = wire_should_stop});
    replay_set_watchpoints(NULL, 0, WATCH_STOPS);
    stream_stop();
    TRY(ahead_to_check(time));

    if (log_may_grow(replay_log(), replay_process()->id)) /* More may be long in coming. */
        return NULL;
    uint64_t farthest = time + EXTRA_BLOCKS;
    struct error *error = NULL;
    for (unsigned count = 0; !error && count < EXTRA_EVENTS; count++) {
        if (checks_passed().time != CHECKED_TO_THE_END && replay_position().time < farthest)
            error = ahead_past_event(farthest);
    }
    /* The original may never come to any other trouble. */
    if (error && error->kind != ERROR_DIVERGED)
        error_free(TAKE(error, NULL));
    return error;
}

struct error *scout_send(uint64_t time)
{
    bool is_scout;
    TRY(wire_fork(wire_ask_for_socket(), &is_scout));
    if (!is_scout) {
        wire_await_scout();
        return NULL;
    }
    struct error *error = run_to_check(time);
    wire_finish(error, STOP_ARRIVED, &(struct client_state){.process = replay_process()->id});
    _exit(0);
}
