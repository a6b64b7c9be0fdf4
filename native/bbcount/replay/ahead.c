#include "bbcount/replay/ahead.h"

#include <sys/param.h>

struct error *ahead_past_event(uint64_t farthest)
{
    const struct record *event = replay_next_event();
    struct position target = {event ? MIN(event->time + 1, farthest) : farthest, 0};
    enum replay_stop stop;
    TRY(replay_run_to(target, &stop));
    if (stop == STOP_BREAKPOINT)
        replay_set_breakpoint(replay_running_thread()->cpu.registers.rip, false);
    if (stop == STOP_END)
        TRY(replay_finish(&stop));
    return stop == STOP_INTERRUPTED ? error_interrupted() : NULL;
}

struct error *ahead_to_check(uint64_t time)
{
    while (checks_passed().time < time && !checks_passed().is_last)
        TRY(ahead_past_event(POSITION_END.time));
    return checks_allow(time);
}
