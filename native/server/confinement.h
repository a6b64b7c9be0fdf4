/* A replay runs whatever code its recording holds, so it gives up the outside world first. */
#pragma once

#include <sys/types.h>

#include "support/error.h"

/* For good, in all its threads and copies, the process can then only manage its own memory, signals
 * and locks, learn which of its pages are in use, read SERVER_LOG, talk on SERVER_SOCKET, read and
 * write `shared` unless that is -1, and write to its standard error. Other system calls fail with
 * EPERM. It dumps no core. */
struct error *confinement_enter(int shared);

/* The one kind of fork that is left. The copy is a sibling, so that the keeper reaps it. */
pid_t confinement_fork(void);
