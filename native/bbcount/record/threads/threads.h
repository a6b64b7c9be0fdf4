/* The process's threads: how they begin and end. */
#pragma once

#include <linux/sched.h>

#include "bbcount/record/core/thread.h"
#include "replaylog/log.h"

/* Makes the calling thread the only one of a new process, and gives it the turn. */
void threads_begin(struct thread *thread);

/* Adds a thread that was there before the engine. */
void threads_admit(struct thread *thread);

/* The living thread with this id, or NULL. */
struct thread *threads_find(int32_t tid);

#define FOR_EACH_THREAD(item)                                      \
    for (struct thread *item = NULL; (item = thread_after(item));) \
        if (threads_find(item->tid) == item)
size_t threads_count(void);
/* With those that have ended. */
uint32_t threads_ever(void);
/* Whether any is a child that shares the process's memory. */
bool threads_have_other_groups(void);
/* Whether the running thread is the only one of its group. */
bool threads_is_alone(void);
/* Gives its seccomp filter to the rest of its group. */
void threads_spread_filter(void);

/* A child that shares the process's memory can be killed, or execute a program, with nobody waiting
 * in vfork. This gives one whose end is to clear the word at that address, or NULL. */
struct thread *threads_find_vanishing(uint64_t clear_tid_address);
/* These clear up after such children: in a call that has waited, and between blocks. */
void threads_remove_vanished(void);
void threads_check_at_pause(void);

/* Log the running thread's name, or that of a thread which was renamed through /proc. */
void threads_note_name(void);
void threads_note_rename(int32_t tid);
void threads_give_name(struct thread *thread, const char *name, size_t length);

/* For a saved state: a thread's THREAD effect, and all that there is to say of all threads. */
void threads_log_context(const struct thread *thread);
void threads_log_state(void);

#define NAMESPACE_FLAGS                                                                        \
    (CLONE_NEWNS | CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS | \
     CLONE_NEWCGROUP | CLONE_NEWTIME)

/* The running thread has changed its root, its namespaces or its rights to files, and the
 * supervisor is told. A child that shares its parent's socket is only marked, until it has one of
 * its own. */
void threads_note_isolation(void);

/* A clone call in either of its forms, with `stack` at the top of the child's stack. */
struct clone_request {
    uint64_t number;
    struct clone_args arguments;
};

/* Makes the call with the engine's stack for `child`, or as a fork if that is NULL. What the guest
 * asked to have written or set is left to clone_finish_parent and clone_finish_child. */
int64_t clone_call(const struct clone_request *request, struct thread *child, int *pidfd);
void clone_finish_parent(const struct clone_request *request, int32_t tid, int pidfd);
/* On the child. */
void clone_finish_child(const struct clone_request *request);

/* For a request with CLONE_VM, while signals are held. The child returns from the guest's call and
 * goes on with `run`. */
int64_t threads_create(const struct clone_request *request, void (*run)(void));

/* Comes just before the running thread's group exits, dies or executes a program. In a child's
 * group it gives up the turn. */
void threads_end_group(enum process_ending ending, int32_t code);
/* The same for the running thread alone, which may be the last. */
void threads_end_running(int32_t status);
/* Gives children that share the process's memory a while to execute their programs. */
void threads_await_children(void);
