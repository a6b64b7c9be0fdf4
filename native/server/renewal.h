/* Lets a replay that is done with one process begin another. The runs of a program use much the
 * same code, so the next finds it translated, and what its analysis had learnt about it.
 *
 * The guest may have written anywhere in the replay, so the controller asks for this only while all
 * processes are peers (replaylog/log.h). */
#pragma once

#include <stdbool.h>

/* After the last use of the process. False if the replay is of no more use. */
bool renewal_prepare(void);
/* Then makes the replay as it was after replay_prepare, but for what is LASTING
 * (support/lasting.h).
 */
void renewal_complete(void);
