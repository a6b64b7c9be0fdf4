/* Running on only to come to a check, for a replay whose state is of no more use. Breakpoints that
 * stop it are removed. */
#pragma once

#include "bbcount/replay/replay.h"

/* Past the next event, or to the start of block `farthest` if that comes first. */
struct error *ahead_past_event(uint64_t farthest);
/* Until that time is checked. */
struct error *ahead_to_check(uint64_t time);
