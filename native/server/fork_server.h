/* Opens a recording once for any number of keepers (server/keeper.h). It runs none of the
 * recording's code, and no replay can reach it.
 *
 * The controller sends two messages, which bring a keeper's socket and its lifeline. The answer is
 * the keeper's pid. The server exits when its socket closes, and at any failure. */
#pragma once

#include "replaylog/log.h"

/* Returns in each keeper, which is then as if the controller had started it, with the log open.
 * If the recording has only peers, `shared` is set to the file that all their replays share
 * (replaylog/unpacked.h), and else to -1. The server never reads that. */
struct log *fork_server_run(int *shared);
