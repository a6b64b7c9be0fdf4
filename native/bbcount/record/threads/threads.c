#include "bbcount/record/threads/threads.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/saved_thread.h"
#include "bbcount/record/core/descriptors.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/notice.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/signals/catcher.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/threads/futex.h"
#include "bbcount/record/threads/stalls.h"
#include "bbcount/record/threads/tracing.h"
#include "bbcount/record/threads/turn.h"
#include "bbcount/record/threads/waiting.h"
#include "support/descriptor_limit.h"
#include "support/map.h"
#include "support/memory.h"

#define EMULATED_CLONE_FLAGS                                                          \
    (CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | \
     CLONE_CLEAR_SIGHAND)
/* The kernel's ids are below this. */
#define ID_LIMIT (1 << 22)
#define CHILD_PATIENCE_MILLISECONDS 2000

static struct {
    struct map alive; /* By id. */
    uint32_t ever;
    uint32_t in_other_groups;
} threads;

void threads_begin(struct thread *thread)
{
    thread->tid = thread->own_tid = thread->pid = recorded_pid = (int32_t)KERNEL(getpid, 0);
    thread_forget_others(thread);
    KERNEL(set_tid_address, (uint64_t)&thread->in_use);
    thread->awaited = false;
    thread->ordinal = 0;
    thread->clear_tid_address = thread->robust_list = 0;
    map_free(&threads.alive);
    map_put(&threads.alive, thread->tid, (uint64_t)thread);
    threads.ever = 1;
    threads.in_other_groups = 0;
    tracing_begin();
    stalls_begin();
    turn_begin(thread);
}

struct thread *threads_find(int32_t tid)
{
    return tid > 0 ? (struct thread *)map_get(&threads.alive, tid) : NULL;
}

static void log_name(const struct thread *thread)
{
    journal_effect(&(struct record){RECORD_THREAD_NAME, .thread_name = {thread->tid}, thread->name,
                                    strlen(thread->name)});
}

void threads_give_name(struct thread *thread, const char *name, size_t length)
{
    *(char *)mempcpy(thread->name, name, MIN(length, THREAD_NAME_BYTES - 1)) = '\0';
    log_name(thread);
}

void threads_log_context(const struct thread *thread)
{
    struct syscall call = call_in(&thread->cpu.registers);
    call.number = thread->is_in_call ? (uint64_t)thread->call_number : UINT64_MAX;
    struct saved_thread saved;
    struct record effect =
        saved_thread_effect(&saved, thread->tid, &thread->cpu, &call, thread->is_in_call);
    journal_effect(&effect);
}

static int compare_births(const void *first, const void *second)
{
    const struct thread *const *left = first, *const *right = second;
    return ((*left)->ordinal > (*right)->ordinal) - ((*left)->ordinal < (*right)->ordinal);
}

void threads_log_state(void)
{
    size_t count = 0;
    AUTO_FREE const struct thread **all = reallocate(NULL, threads.alive.count, sizeof(void *));
    MAP_FOR_EACH(entry, &threads.alive)
        all[count++] = (const struct thread *)entry->value;
    qsort(all, count, sizeof(void *), compare_births);
    for (size_t index = 0; index < count; index++) {
        const struct thread *thread = all[index];
        if (thread != running)
            journal_effect(&(struct record){RECORD_THREAD_NEW, .thread_new = {thread->tid}});
        threads_log_context(thread);
        log_name(thread);
        if (thread->ticks.slow.exists)
            journal_effect(&(struct record){RECORD_TIMED, .timed = {thread->tid}});
    }
}

void threads_note_name(void)
{
    char name[THREAD_NAME_BYTES] = "";
    prctl(PR_GET_NAME, name);
    threads_give_name(running, name, strlen(name));
}

void threads_note_rename(int32_t tid)
{
    if (!threads_find(tid))
        return;
    LIFT_DESCRIPTOR_LIMIT();
    AUTO_FREE char *path = format_text("/proc/self/task/%d/comm", tid);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    char line[THREAD_NAME_BYTES];
    ssize_t length = read(file, line, sizeof(line));
    if (length > 0)
        threads_give_name(threads_find(tid), line, length - 1);
}

bool others_may_run(void)
{
    return threads.alive.count > 1;
}

size_t threads_count(void)
{
    return threads.alive.count;
}

uint32_t threads_ever(void)
{
    return threads.ever;
}

bool threads_have_other_groups(void)
{
    return threads.in_other_groups;
}

bool threads_is_alone(void)
{
    MAP_FOR_EACH(entry, &threads.alive) {
        const struct thread *other = (const struct thread *)entry->value;
        if (other != running && other->pid == running->pid)
            return false;
    }
    return true;
}

void threads_spread_filter(void)
{
    MAP_FOR_EACH(entry, &threads.alive) {
        struct thread *other = (struct thread *)entry->value;
        if (other->pid == running->pid)
            other->filter = running->filter;
    }
}

void threads_note_isolation(void)
{
    running->is_isolated = !threads_in_own_group();
    if (!running->is_isolated)
        feed_isolate(journal_feed());
    feed_set_apart(journal_feed());
}

int64_t clone_call(const struct clone_request *request, struct thread *child, int *pidfd)
{
    struct clone_args real = request->arguments;
    stack_t stack = child ? thread_stack(child) : (stack_t){0};
    real.flags = (real.flags & ~EMULATED_CLONE_FLAGS) | (child ? CLONE_CHILD_CLEARTID : 0);
    real.pidfd = (uint64_t)pidfd;
    real.child_tid = child ? (uint64_t)&child->in_use : 0;
    real.stack = (uint64_t)stack.ss_sp;
    real.stack_size = stack.ss_size;
    struct syscall call = {SYS_clone3, {(uint64_t)&real, sizeof(real)}};
    if (request->number != SYS_clone3)
        call = (struct syscall){SYS_clone,
                                {real.flags | real.exit_signal, real.stack + real.stack_size,
                                 real.pidfd, real.child_tid}};
    return FOR_GUEST(child ? thread_clone(&call, child) : kernel_call(&call));
}

void clone_finish_parent(const struct clone_request *request, int32_t tid, int pidfd)
{
    if (request->arguments.flags & CLONE_PARENT_SETTID)
        journal_write(request->arguments.parent_tid, &tid, sizeof(tid));
    if (request->arguments.flags & CLONE_PIDFD)
        journal_write(request->arguments.pidfd, &pidfd, sizeof(pidfd));
}

void clone_finish_child(const struct clone_request *request)
{
    const struct clone_args *arguments = &request->arguments;
    if (arguments->stack)
        journal_register(GUEST_RSP, arguments->stack);
    if (arguments->flags & CLONE_SETTLS)
        journal_register(GUEST_FS_BASE, arguments->tls);
    if (arguments->flags & CLONE_CHILD_SETTID)
        journal_write(arguments->child_tid, &running->own_tid, sizeof(running->own_tid));
    if (arguments->flags & CLONE_CHILD_CLEARTID)
        running->clear_tid_address = arguments->child_tid;
    if (arguments->flags & NAMESPACE_FLAGS || running->is_isolated)
        threads_note_isolation();
    signals_start(arguments->flags);
}

/* Belongs to the child. */
struct birth {
    struct clone_request request;
    void (*run)(void);
};

/* It can be killed, or execute a program, while the process goes on and nobody waits for it. */
static bool may_vanish(const struct thread *thread)
{
    return thread->pid != recorded_pid && !thread->awaited;
}

struct thread *threads_find_vanishing(uint64_t clear_tid_address)
{
    if (!threads.in_other_groups)
        return NULL;
    MAP_FOR_EACH(entry, &threads.alive) {
        struct thread *thread = (struct thread *)entry->value;
        if (may_vanish(thread) && thread->clear_tid_address == clear_tid_address)
            return thread;
    }
    return NULL;
}

/* While the parent's call is the latest event. */
static void announce(struct thread *child, int32_t tid, uint64_t clone_flags)
{
    while (tid == recorded_pid || threads_find(tid))
        tid += ID_LIMIT;
    child->tid = tid;
    child->ordinal = threads.ever;
    child->pid = clone_flags & CLONE_THREAD ? running->pid : tid;
    map_put(&threads.alive, tid, (uint64_t)child);
    threads.in_other_groups += child->pid != recorded_pid;
    journal_effect(&(struct record){RECORD_THREAD_NEW, .thread_new = {tid}});
    feed_set_threads(journal_feed(), ++threads.ever);
}

void threads_admit(struct thread *thread)
{
    announce(thread, thread->own_tid, CLONE_THREAD);
}

static void start_thread(struct thread *child, void *argument)
{
    struct birth birth = *(struct birth *)argument;
    child->own_tid = (int32_t)KERNEL(gettid, 0);
    if (child->awaited) {
        announce(child, child->own_tid, birth.request.arguments.flags);
        turn_inherit(child);
    } else {
        turn_take(child);
        stalls_note_arrival();
    }
    free(TAKE(child->start_argument, NULL));
    clone_finish_child(&birth.request);
    ticks_start();
    journal_return(0);
    birth.run();
}

static void free_thread(struct thread *thread)
{
    free(thread->start_argument);
    thread_free_exec(thread);
    descriptors_release(thread->descriptors);
    signals_release(thread);
    thread_retire(thread);
}

/* Does what the kernel would when the thread ends, at a time that the log holds. */
static void remove_thread(struct thread *thread)
{
    if (thread->leaves_unannounced)
        journal_warn("a child executed a program that is not in the recording");
    futex_release_thread(thread);
    tracing_forget(thread);
    stalls_forget(thread);
    journal_effect(&(struct record){RECORD_THREAD_EXIT, .thread_exit = {thread->tid}});
    map_remove(&threads.alive, thread->tid);
    threads.in_other_groups -= thread->pid != recorded_pid;
    free_thread(thread);
}

static struct thread *find_vanished_thread(void)
{
    if (!threads.in_other_groups)
        return NULL;
    MAP_FOR_EACH(entry, &threads.alive) {
        struct thread *thread = (struct thread *)entry->value;
        if (!thread->in_use && may_vanish(thread))
            return thread;
    }
    return NULL;
}

void threads_remove_vanished(void)
{
    for (struct thread *thread; (thread = find_vanished_thread());)
        remove_thread(thread);
}

void threads_check_at_pause(void)
{
    if (!find_vanished_thread())
        return;
    journal_event(&(struct record){.kind = RECORD_HEARTBEAT});
    threads_remove_vanished();
}

static void finish_vfork(struct thread *parent, struct thread *child)
{
    turn_take_back(parent, child);
    if (child->tid)
        remove_thread(child);
    else
        free_thread(child);
}

int64_t threads_create(const struct clone_request *request, void (*run)(void))
{
    struct thread *parent = running, *child = thread_allocate();
    uint64_t flags = request->arguments.flags;
    if (!child)
        return -ENOMEM;
    struct birth *birth = allocate(sizeof(*birth));
    *birth = (struct birth){*request, run};
    child->cpu = parent->cpu;
    memcpy(child->name, parent->name, sizeof(child->name));
    child->call_number = -1;
    child->is_in_call = true;
    child->filter = parent->filter;
    child->is_isolated = parent->is_isolated;
    child->descriptors = flags & CLONE_FILES ? descriptors_share(parent->descriptors)
                                             : descriptors_copy(parent->descriptors);
    signals_inherit(child, parent, flags);
    child->awaited = flags & CLONE_VFORK;
    /* Now, as the child may be killed before it has run. */
    child->clear_tid_address = flags & CLONE_CHILD_CLEARTID ? request->arguments.child_tid : 0;
    child->start = start_thread;
    child->start_argument = birth;

    int pidfd = -1;
    int64_t tid = clone_call(request, child, &pidfd);
    if (is_failure(tid)) {
        child->in_use = false;
        free_thread(child);
        return tid;
    }
    if (flags & CLONE_VFORK) {
        finish_vfork(parent, child);
    } else {
        announce(child, (int32_t)tid, flags);
        stalls_expect(1);
    }
    clone_finish_parent(request, (int32_t)tid, pidfd);
    return tid;
}

static void leave_process(void)
{
    ticks_stop();
    if (!running->awaited)
        remove_thread(running);
    stalls_check();
    catcher_hold_all();
    notice_pass_on();
    turn_release();
}

void threads_end_group(enum process_ending ending, int32_t code)
{
    if (threads_in_own_group()) {
        journal_check();
        feed_set_ending(journal_feed(), ending, code);
        turn_expect_end(true);
    } else if (ending == ENDING_EXECUTED) {
        turn_release();
    } else {
        leave_process();
    }
}

void threads_await_children(void)
{
    struct thread *thread = running;
    for (int i = 0;
         i < CHILD_PATIENCE_MILLISECONDS && threads_in_own_group() && threads.in_other_groups;
         i++) {
        turn_release();
        KERNEL(nanosleep, (uint64_t) & (struct timespec){.tv_nsec = 1000000});
        turn_take(thread);
        threads_remove_vanished();
    }
}

void threads_end_running(int32_t status)
{
    if (threads_in_own_group() && threads.alive.count == threads.in_other_groups + 1)
        threads_end_group(ENDING_EXITED, status);
    else
        leave_process();
}
