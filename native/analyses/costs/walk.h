/* Takes the running stack through a batch of the stream, and charges what its records cost. */
#pragma once

#include "analyses/costs/plans.h"

/* Whose an evaluator's costs are, from that record on. */
struct owner {
    uint32_t record;
    struct account *account;
};

typedef ARRAY(struct owner) owner_list;

/* The incidents are NULL without a simulation. `weight` has a bit for each event of the clock.
 * `owners` is NULL unless there are no incidents yet, as they will be charged by piece. */
void walk_batch(const struct stream_batch *batch, struct plans plans,
                const struct incident *incidents, uint64_t weight, owner_list *owners);

/* To the innermost frame of the running stack. */
void walk_charge(uint64_t weight, size_t event, uint64_t count);

/* If incidents move no clock and nothing is filtered, they can be charged apart from the walk,
 * whose runs they would cut short. */
bool walk_charges_by_piece(uint64_t weight);
