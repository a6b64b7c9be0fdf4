/* Runs guest code and counts its blocks. Recording and replay both drive the guest through this,
 * and it returns to them for everything that involves the outside world. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "bbcount/guest/cpu.h"
#include "bbcount/guest/position.h"
#include "replaylog/records.h"
#include "support/error.h"

/* The running thread, and the process's time. */
struct guest {
    struct cpu *cpu;
    uint64_t completed; /* Blocks that have ended. */
    bool inside_block;  /* An instruction of the current block has run. */
    uint64_t vector_components;
    bool packs_vectors; /* As its host does, since it also runs there natively. */
};

extern struct guest guest;

/* As a START has them. */
static inline uint64_t guest_start_vectors(void)
{
    return guest.vector_components | (guest.packs_vectors ? START_PACKS_VECTORS : 0);
}

static inline uint64_t guest_time(void)
{
    return guest.completed + 1;
}

static inline struct position guest_position(void)
{
    return (struct position){guest_time(), guest.inside_block ? guest.cpu->registers.rip : 0};
}

static inline void guest_end_block(void)
{
    guest.completed++;
    guest.inside_block = false;
}

/* Moves past a `syscall` instruction as the processor does. */
static inline void guest_enter_kernel(unsigned length)
{
    struct registers *registers = &guest.cpu->registers;
    registers->rip += length;
    registers->rcx = registers->rip;
    registers->r11 = registers->flags;
    guest_end_block();
}

/* In all but the first, rip is at the instruction, which has not run. */
enum run_stop {
    RUN_PAUSED, /* Between two blocks, or after the one instruction. */
    RUN_SYSCALL,
    RUN_INPUT, /* See INSTRUCTION_INPUT. */
    RUN_FAULT,
    RUN_BREAKPOINT,
};

/* As the kernel would report it. */
struct fault {
    int signal, code;
    uint64_t address;
    uint64_t trap_number, error_code;
    const char *unsupported; /* If set, what the guest tried, which natively might have worked. */
};

struct run_result {
    enum run_stop stop;
    unsigned length; /* Of the instruction. For a fault 0, unless it is reported after it. */
    struct fault fault;
};

/* Maps the cache. Its caller must also route SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGTRAP to
 * run_catch_fault, on an alternate stack. */
struct error *run_prepare(void);

/* Pauses exactly when `limit` blocks are completed. Also pauses soon after `enough` are, or soon
 * after run_request_pause. Both of these pass a breakpoint at which they start. */
struct run_result run_blocks(uint64_t limit, uint64_t enough);
/* The same, but at most breakpoints it calls `pass` and goes on, which is far quicker than a stop.
 * That may do whatever can be done between two runs, but not move the guest. Those that are near
 * the limit still stop the run. */
struct run_result run_blocks_passing(uint64_t limit, uint64_t enough, void (*pass)(void));
struct run_result run_instruction(void);

/* Offers `serve` each plain system call, before the run would stop for it. It is light, and returns
 * whether it has made the call and moved the guest on. It must not let another thread run. */
void run_serve_calls(bool (*serve)(void));

/* Shows `watch` the start of at least every block that is yet to be translated, unless a run begins
 * there. The run pauses if it returns true. NULL ends that. */
void run_watch_blocks(bool (*watch)(uint64_t pc));

/* May be called from a signal handler or any thread. */
void run_request_pause(void);
/* So may this. While it is set, a run pauses at the end of a block that has the instruction
 * `pause`. It needs translation_offer_spin_hints. */
void run_heed_spin_hint(bool heeds);
/* Whether that has happened since the last such call. */
bool run_take_spin_hint(void);
/* For a signal handler, which may be running with the guest's FS base. False if the fault is the
 * engine's own. */
bool run_catch_fault(int signal, const siginfo_t *info, ucontext_t *context);
/* For a signal handler too. If the signal has found the guest's code running, the function that was
 * given to run_report_interruptions gets that position once the handler returns, and the code then
 * goes on. Otherwise this is false. Not for instrumented code. */
bool run_interrupt(ucontext_t *context);
void run_report_interruptions(void (*report)(struct position));
/* Light. The time-stamp counter's cycles that translating has taken since the last such call. */
uint64_t run_take_translating_cycles(void);
/* Whether the guest has tried to single-step itself, which was ignored. */
bool run_saw_trap_flag(void);

void run_set_breakpoint(uint64_t address, bool enabled);
