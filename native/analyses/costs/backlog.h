/* Batches that the worker deals with while the replay goes on. */
#pragma once

#include "analyses/costs/python_calls.h"
#include "analyses/costs/walk.h"

struct backlog_job {
    struct stream_batch batch;
    bool is_selected;
    struct python_check python_check;
    /* For a simulation. */
    owner_list owners;
    incident_list incidents;
};

struct backlog_work {
    void (*run)(struct backlog_job *job);          /* On the worker. */
    void (*finish)(const struct backlog_job *job); /* Then on the replay's thread, or NULL. */
    void (*recall)(void);                          /* See stream_keep. It must clear the backlog. */
};

/* For the stream's consumer, which gets an old job's lists in exchange for its own. False if it
 * must do the work itself. */
bool backlog_add(const struct backlog_work *work, struct backlog_job *job);
/* Waits until all is done. */
void backlog_clear(void);
