/* This file is light: it runs while the processor still holds the guest's vector registers and FS
 * base, which saves swapping them (about 300 ns) on each pass. Light code uses neither, so it calls
 * no library. The build compiles the files that hold it with -mgeneral-regs-only. */
#include "bbcount/translate/dispatch.h"

#include <sys/param.h>

#include "bbcount/guest/memory.h"
#include "bbcount/translate/cache.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/machine.h"

/* Linked code completes fewer blocks than this beyond those that its counters were granted. */
#define OVERRUN (MAX_DEBT + 2)
#define MAX_GRANT (1 << 17)
#define COUNTER_RUN_OUT 0xc0
#define FLAG_TRAP 0x100
#define FLAG_RESUME 0x10000

static struct {
    volatile bool pause_requested;
    bool saw_trap_flag;
    size_t busiest_counter; /* The last to run out. */
    struct dispatch *run;
} dispatcher;

void run_request_pause(void)
{
    dispatcher.pause_requested = true;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        MACHINE->counters[i].top = COUNTER_RUN_OUT;
}

bool run_saw_trap_flag(void)
{
    return dispatcher.saw_trap_flag;
}

bool run_catch_fault(int signal, const siginfo_t *info, ucontext_t *context)
{
    greg_t *registers = context->uc_mcontext.gregs;
    uint64_t pc = registers[REG_RIP];
    if (signal == SIGTRAP && registers[REG_EFL] & FLAG_TRAP) {
        registers[REG_EFL] &= ~FLAG_TRAP;
        dispatcher.saw_trap_flag = true;
        return true;
    }
    if (guest_recover(&pc)) {
        registers[REG_RIP] = (greg_t)pc;
        return true;
    }
    if (pc < CODE_START || pc >= CODE_END)
        return false;
    dispatcher.run->fault_code = pc;
    dispatcher.run->fault = (struct fault){
        .signal = signal,
        .code = info->si_code,
        .address = (uint64_t)info->si_addr,
        .trap_number = registers[REG_TRAPNO],
        .error_code = registers[REG_ERR],
    };
    MACHINE->exit = EXIT_NUMBER_FAULT;
    registers[REG_RIP] = (greg_t)machine_leave;
    registers[REG_EFL] &= ~FLAG_RESUME;
    return true;
}

/* Shares at most `room` blocks among the counters and returns how many. A tight loop uses a single
 * counter, so half goes to the one that ran out last. None gets more than `most`. */
static uint64_t grant(uint64_t room, uint64_t most)
{
    uint32_t each = MIN(room / (2UL * COUNTER_COUNT), most);
    uint32_t extra = MIN(room / 2, most);
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        MACHINE->counters[i].word = (int32_t)each;
    MACHINE->counters[dispatcher.busiest_counter].word = (int32_t)(each + extra);
    if (dispatcher.pause_requested)
        run_request_pause();
    return each * COUNTER_COUNT + extra;
}

static int64_t left_in_counters(void)
{
    int64_t left = 0;
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        int32_t value = (int32_t)((uint32_t)MACHINE->counters[i].word << 8) >> 8;
        if (value < 0)
            dispatcher.busiest_counter = i;
        left += value;
    }
    return left;
}

static void arrive(struct dispatch *run, struct entry entry, unsigned spilled)
{
    struct registers *registers = &guest.cpu->registers;
    for (; spilled; spilled &= spilled - 1)
        registers->all[__builtin_ctz(spilled)] = MACHINE->spills[__builtin_ctz(spilled)];
    registers->rip = entry.pc;
    guest.completed += entry.debt;
    guest.inside_block = entry.inside_block;
    run->entry = entry;
}

static struct entry entry_from_engine(enum pace pace)
{
    return (struct entry){guest.cpu->registers.rip, 0, guest.inside_block, pace};
}

void dispatch_from_mark(struct dispatch *run, struct mark mark)
{
    arrive(run, mark.at, mark.spilled);
    guest.cpu->registers.rsp -= mark.stack_shift;
    run->exit = EXIT_NUMBER_NONE;
    run->entry = entry_from_engine(PACE_LINKED);
    run->may_pause = false;
}

/* Takes in the exit that translated code has just left by. */
static enum need take_exit(struct dispatch *run)
{
    uint32_t number = MACHINE->exit;
    run->exit = EXIT_NUMBER_NONE;
    run->may_pause = true;
    if (number == EXIT_NUMBER_FAULT)
        return NEED_FAULT_LOCATED;
    if (number == EXIT_NUMBER_MISS) {
        if (!is_canonical(MACHINE->target))
            return NEED_BRANCH_LOCATED;
        bool linked = run->entry.pace <= PACE_INDIRECT;
        arrive(run,
               (struct entry){MACHINE->target, INDIRECT_DEBT, false,
                              linked ? PACE_INDIRECT : run->entry.pace},
               0);
        return NEED_NOTHING;
    }
    const struct cache_exit *exit = cache_exit(number);
    arrive(run, exit->to, exit->spilled);
    run->exit = number;
    run->may_pause = exit->kind == EXIT_DIRECT;
    switch (exit->kind) {
    case EXIT_ENGINE:
        return NEED_ENGINE;
    case EXIT_BREAKPOINT:
        return NEED_BREAKPOINT;
    case EXIT_STALE:
        return NEED_REMOVAL;
    default:
        return NEED_NOTHING;
    }
}

/* Settles the pace at which to go on. A debt has been counted, so any pace can take over. */
static void choose_pace(struct dispatch *run, bool pausing)
{
    bool linked = !pausing && guest.completed + OVERRUN < run->limit;
    if (linked && run->entry.pace <= PACE_INDIRECT)
        return;
    run->exit = EXIT_NUMBER_NONE;
    run->entry = entry_from_engine(run->one_instruction ? PACE_INSTRUCTION
                                   : linked             ? PACE_LINKED
                                                        : PACE_BLOCK);
}

/* Where in the cache to go on, with the registers as that place expects them; 0 if nowhere yet. */
static uint32_t next_code(struct dispatch *run)
{
    if (run->exit && cache_exit(run->exit)->kind == EXIT_COUNTER)
        return cache_exit(run->exit)->jump_end;
    uint32_t fragment = cache_find(run->entry);
    if (!fragment)
        return 0;
    if (run->exit)
        cache_link(run->exit, fragment);
    if (run->entry.pace == PACE_INDIRECT) {
        struct registers *registers = &guest.cpu->registers;
        MACHINE->spills[GUEST_RCX] = registers->rcx;
        MACHINE->spills[GUEST_R11] = registers->r11;
        registers->r11 = registers->rip;
    }
    return cache_code(fragment);
}

static void run_code(const struct dispatch *run, uint32_t code)
{
    if (run->entry.pace > PACE_INDIRECT) {
        machine_enter(code);
        return;
    }
    uint64_t paid = guest.completed - run->entry.debt;
    uint64_t granted = grant(run->limit - OVERRUN - paid, MIN(run->enough - paid, MAX_GRANT));
    machine_enter(code);
    guest.completed = paid + granted - left_in_counters();
}

static enum need dispatch_lightly(struct dispatch *run)
{
    for (;;) {
        bool pausing =
            run->one_instruction || dispatcher.pause_requested || guest.completed >= run->enough;
        if (run->may_pause && run->one_instruction)
            return NEED_NOTHING;
        if (!guest.inside_block && (guest.completed == run->limit || (pausing && run->may_pause))) {
            dispatcher.pause_requested = false;
            return NEED_NOTHING;
        }
        choose_pace(run, pausing);
        uint32_t code = next_code(run);
        if (!code)
            return NEED_FRAGMENT;
        run_code(run, code);
        enum need need = take_exit(run);
        if (need != NEED_NOTHING)
            return need;
    }
}

enum need dispatch(struct dispatch *run)
{
    dispatcher.run = run;
    MACHINE->registers = &guest.cpu->registers;
    context_enter_guest(guest.cpu);
    enum need need = dispatch_lightly(run);
    context_leave_guest(guest.cpu);
    return need;
}
