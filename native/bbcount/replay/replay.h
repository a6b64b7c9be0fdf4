/* Replays one recorded process inside the calling process, forwards only. There is one replay for
 * each address space, on one thread, and fork copies it. It makes no call that touches the outside
 * world. After an error the guest can still be inspected, but not run.
 *
 * While it is stopped, guest/space.h and guest/memory.h show the guest's memory. */
#pragma once

#include <elf.h>
#include <signal.h>

#include "bbcount/guest/cpu.h"
#include "bbcount/guest/syscall.h"
#include "bbcount/replay/checks.h"
#include "bbcount/translate/instrument/watchpoints.h"
#include "replaylog/index.h"

#define POSITION_END ((struct position){UINT64_MAX, 0})
/* As the `pc` of a target: whichever instruction ends the block. */
#define LAST_INSTRUCTION UINT64_MAX

static inline bool position_before(struct position first, struct position second)
{
    return first.time != second.time ? first.time < second.time : first.pc < second.pc;
}

enum replay_stop {
    STOP_ARRIVED,
    /* The target lies past the last position: the start of the last block or, after a crash, the
     * faulting instruction. The replay is there. */
    STOP_END,
    STOP_BREAKPOINT,
    STOP_INTERRUPTED, /* At the start of some block. */
    STOP_WATCHPOINT,  /* See replay_watch_hit. */
    STOP_EVENT,       /* See `stops_for`. */
};

#define NO_SYSTEM_CALL UINT64_MAX
#define THREAD_SLOTS 8

struct replay_thread {
    int32_t tid;
    char name[16];
    bool in_call; /* It waits in a system call, with rip after the instruction. */
    /* Its latest, from just before that event. The number is NO_SYSTEM_CALL in the vDSO, and on
     * the way back from the call that made the thread. */
    struct syscall call;
    void *data[THREAD_SLOTS]; /* See analyses/threads.h. */
    struct cpu cpu;
};

/* Any may be NULL. */
struct replay_observer {
    /* Asked every few milliseconds of running. */
    bool (*should_stop)(void);
    /* Bytes written to the inherited standard output (1) or error (2). */
    void (*on_output)(unsigned stream, uint64_t stamp, const void *bytes, size_t size);
    /* Before an event changes the guest; and after it and its effects, without the record's bytes.
     */
    void (*before_event)(const struct record *event);
    void (*after_event)(const struct record *event);
    /* Just before a thread is forgotten. The running one lasts until the switch to another. */
    void (*on_thread_end)(const struct replay_thread *thread);
    /* If set, breakpoints do not stop the replay: this is called as it moves on from one. */
    void (*on_breakpoint)(const struct registers *registers);
    /* Whether replay_run_to should stop at the instruction that makes this system call or has this
     * fault, unless it starts there; or just after this event, if it comes between blocks. */
    bool (*stops_for)(const struct record *event);
    /* All that a growing log has of the process has been replayed. */
    void (*on_waiting)(void);
    /* Whether to run into a system call that ends the last block so far. If that stays the last,
     * the replay has then passed its last position without a stop. */
    bool enters_last_call;
};

/* Takes the engine's window and installs the fault handlers. Comes first, before confinement. */
struct error *replay_prepare(void);
/* For server/renewal.h: the first releases the guest's memory and keeps what translations it can,
 * and the second repeats the part of replay_prepare that does not last. */
void replay_end_process(void);
void replay_prepare_process(void);
/* Whether it has diverged, or has been told that it would. */
bool replay_has_failed(void);
/* Stops at the first block of a process whose origin is not PROCESS_FORKED. */
struct error *replay_begin(struct log *log, uint32_t process);
/* In place of that: stops at a saved state of any process, which it reads from the descriptor. */
struct error *replay_restore(struct log *log, const struct index_entry *entry, int index);
/* Runs to the call that forked this child of the current process, which must not be behind the
 * replay, and goes on as the child, at its time 1. */
struct error *replay_enter_child(uint32_t process);
void replay_observe(const struct replay_observer *observer);
/* For the new process after a fork. The original must not run until it returns. */
struct error *replay_after_fork(void);

/* The target must not be behind the replay. A `pc` that its block does not reach is an error. One
 * in the last block leads past the last position, as far as the system call that ends it. */
struct error *replay_run_to(struct position target, enum replay_stop *stop);
/* Runs one instruction, and whatever comes before the next: the thread may change. */
struct error *replay_step(enum replay_stop *stop);
/* Runs past the last position and checks every remaining event. Gives STOP_END when it has. */
struct error *replay_finish(enum replay_stop *stop);
bool replay_can_run(void);

/* As checks_require, for where the replay is. */
struct error *replay_check_position(void);
/* Whether it has stopped at the last check that passes, having been told that the next fails. Only
 * such a replay has seen nothing wrong when it gives ERROR_DIVERGED. */
bool replay_is_at_last_check(void);

/* replay_run_to stops before an instruction with a breakpoint, other than the one it starts at. */
void replay_set_breakpoint(uint64_t address, bool enabled);
/* Tells the observer of one that the guest is about to move on from. */
void replay_pass_breakpoint(void);

/* Replaces all watchpoints, and forgets the latest hit. New ranges drop all translations when the
 * guest next runs; removing them and setting the same again in between costs nothing. */
void replay_set_watchpoints(const struct watchpoint *watchpoints, size_t count,
                            enum watch_mode mode);
/* The latest; its time is 0 if there was none. */
struct watch_hit replay_watch_hit(void);

struct position replay_position(void);
/* That of the latest event. */
struct record_clock replay_clock(void);
/* The event that is due next, or NULL after the last. */
const struct record *replay_next_event(void);
/* The system call or the fault that running the next instruction will bring, or NULL. */
const struct record *replay_imminent_event(void);
struct log *replay_log(void);
const struct log_process *replay_process(void);
size_t replay_thread_count(void);
/* In order of creation. Pointers last until the replay runs. */
const struct replay_thread *replay_thread(size_t index);
const struct replay_thread *replay_running_thread(void);
/* NULL if there is none. */
const struct replay_thread *replay_thread_with_id(int32_t tid);
/* The XSAVE components that the guest has. */
uint64_t replay_vector_components(void);
void replay_thread_vectors(const struct replay_thread *thread, struct vector_image *out);
/* As processor_describe gave it while recording. */
const char *replay_processor(void);
/* The auxiliary vector that the program started with. After `ld.so PROGRAM` it tells of that
 * program. */
const void *replay_auxv(size_t *size);
/* Its AT_ENTRY. */
uint64_t replay_entry(void);

static inline uint64_t auxv_value(const Elf64_auxv_t *auxv, size_t size, uint64_t type)
{
    for (size_t i = 0; i < size / sizeof(*auxv); i++)
        if (auxv[i].a_type == type)
            return auxv[i].a_un.a_val;
    return 0;
}

/* As much as a RECORD_SIGNAL or a RECORD_FAULT says. */
static inline siginfo_t signal_of_event(const struct record *event)
{
    siginfo_t signal = {.si_signo = (int)event->signal.signal,
                        .si_code = (int)unzigzag(event->signal.code)};
    if (event->kind == RECORD_FAULT)
        signal.si_addr = (void *)event->fault.address;
    return signal;
}
