/* Incidents that are found and charged after the walk, for one that charges them by piece.
 *
 * So the worker can simulate while the replay goes on. An evaluator's incidents go to the owners
 * that the walk has noted. */
#pragma once

#include "analyses/costs/walk.h"

void late_incidents_begin(struct simulation *simulation);
/* For the walk of the batch that is added next. */
owner_list *late_incidents_owners(void);
/* For the stream's consumer, after the walk. Unless they `may_wait`, they are charged at once. */
void late_incidents_add(const struct stream_batch *batch, bool may_wait);
