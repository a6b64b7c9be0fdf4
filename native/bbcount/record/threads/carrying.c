#include "bbcount/record/threads/carrying.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "bbcount/guest/memory.h"
#include "bbcount/record/core/notice.h"
#include "bbcount/record/core/stops.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/record/threads/turn.h"

#define RDTSC 0x310f

static bool is_enabled;

void carrying_enable(void)
{
    is_enabled = true;
}

static bool is_disturbed(const struct thread *thread)
{
    return thread->signals.interrupted || carrier->signals.interrupted || turn_is_overdue() ||
           notice_has_come();
}

/* The engine's own calls, and its ticks, must be what they would be on the thread itself. */
static bool is_like_carrier(const struct thread *thread)
{
    return !thread->filter && !carrier->filter && thread->descriptors == carrier->descriptors &&
           thread->ticks.slow.exists == carrier->ticks.slow.exists;
}

static bool is_allowed(void)
{
    return is_enabled && !threads_have_other_groups() && !stops_are_set();
}

static struct thread *next_to_carry(void)
{
    if (!is_allowed())
        return NULL;
    struct thread *next = turn_next_paused();
    return next && next != running && is_like_carrier(next) && !is_disturbed(next) ? next : NULL;
}

bool carrying_is_worth_a_pause(void)
{
    return is_allowed() && turn_is_wanted();
}

void carrying_give_way(void)
{
    struct thread *next = next_to_carry();
    if (next)
        turn_carry(next);
    else
        turn_yield_paused();
}

bool carrying_yield_if_needed(void)
{
    if (!is_disturbed(running))
        return false;
    turn_yield_paused();
    return true;
}

static bool suits_any_thread(const struct run_result *stop)
{
    const struct registers *registers = &guest.cpu->registers;
    uint16_t opcode;
    switch (stop->stop) {
    case RUN_PAUSED:
        return true;
    case RUN_INPUT:
        return guest_read(registers->rip, &opcode, sizeof(opcode)) && opcode == RDTSC;
    case RUN_SYSCALL:
        return registers->rax == SYS_sched_yield ||
               (registers->rax == SYS_futex && (int)registers->rsi == FUTEX_WAKE_PRIVATE);
    default:
        return false;
    }
}

bool carrying_hand_over(const struct run_result *stop)
{
    if (suits_any_thread(stop))
        return false;
    running->stop = *stop;
    running->has_stop = true;
    turn_hand_over();
    return true;
}
