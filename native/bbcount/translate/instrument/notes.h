/* The visits to a note_taker: see stream.h. */
#pragma once

#include "bbcount/guest/cpu.h"

/* Light. For a callout before a fragment's record, with the registers as translated code has them.
 * False if the guest must leave the fragment. */
bool notes_visit(const struct registers *registers);
/* Once it has. The visit that comes as it goes on takes no note. */
void notes_stop(void);
/* The guest does not go on. */
void notes_end_run(void);
