/* This file is light: see context.h. */
#include "bbcount/translate/dispatch.h"

#include <sys/param.h>

#include "bbcount/guest/memory.h"
#include "bbcount/translate/cache.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/debug.h"
#include "bbcount/translate/hooks.h"
#include "bbcount/translate/machine.h"
#include "bbcount/translate/pins.h"
#include "bbcount/translate/planning.h"
#include "bbcount/translate/shares.h"
#include "bbcount/translate/sites.h"
#include "bbcount/translate/watch.h"
#include "bbcount/translate/weaver.h"
#include "support/memory.h"

/* Linked code completes fewer blocks than this beyond those that its counters were granted. */
#define OVERRUN (MAX_DEBT + 2)
#define MAX_GRANT (1 << 17)
/* A cold fragment is promoted each time that cold code has run this many blocks. Translating a path
 * again costs about as much as running these hot would have saved. */
#define COLD_BLOCKS_PER_PROMOTION 8192
/* And ever less often: copies crowd the processor's caches, so a flat profile gains little. */
#define COLD_BLOCKS_PER_HOT_FRAGMENT 12
/* Where calls are paired, hot code inlines nothing, and repays only its busiest loops. */
#define PAIRED_BLOCKS_PER_HOT_FRAGMENT 256
#define LEAST_COLD_GRANT 1024
#define COUNTER_RUN_OUT 0xc0
#define FLAG_TRAP 0x100
#define FLAG_RESUME 0x10000

static struct {
    volatile bool pause_requested;
    bool saw_trap_flag, saw_spin_hint;
    size_t busiest_counter;   /* The last hot one to run out. */
    int64_t cold_blocks;      /* Since the last promotion. */
    uint64_t latest_blocks;   /* That linked code ran before its latest exit. */
    uint64_t paid_with_grant; /* While linked code runs: what it will have paid when all is used. */
    struct dispatch *run;
    bool (*serve_call)(void);
    bool (*watch_block)(uint64_t pc);
    uint32_t interrupted_code;
    void (*report_interruption)(struct position);
} dispatcher;

void run_request_pause(void)
{
    dispatcher.pause_requested = true;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        MACHINE->counters[i].top = COUNTER_RUN_OUT;
}

void run_heed_spin_hint(bool heeds)
{
    MACHINE->heeds_spin_hint = heeds;
}

bool run_take_spin_hint(void)
{
    return TAKE(dispatcher.saw_spin_hint, false);
}

void run_serve_calls(bool (*serve)(void))
{
    dispatcher.serve_call = serve;
}

void run_watch_blocks(bool (*watch)(uint64_t pc))
{
    dispatcher.watch_block = watch;
}

bool run_saw_trap_flag(void)
{
    return dispatcher.saw_trap_flag;
}

static bool is_in_cache(uint64_t pc)
{
    return pc >= CODE_START && pc < CODE_END;
}

static void leave_on_return(ucontext_t *context, uint32_t exit)
{
    MACHINE->exit = exit;
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)machine_leave;
    context->uc_mcontext.gregs[REG_EFL] &= ~FLAG_RESUME;
}

void run_report_interruptions(void (*report)(struct position))
{
    dispatcher.report_interruption = report;
}

bool run_interrupt(ucontext_t *context)
{
    uint64_t pc = context->uc_mcontext.gregs[REG_RIP];
    if (!is_in_cache(pc))
        return false;
    dispatcher.interrupted_code = pc;
    leave_on_return(context, EXIT_NUMBER_INTERRUPTED);
    return true;
}

/* A function of its own, as offer_call is. */
__attribute__((noinline)) static bool offer_fault(uint64_t pc, const siginfo_t *info)
{
    return weaver->mend_fault((const uint8_t *)pc, (uint64_t)info->si_addr);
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
    if (guest_recover(&pc) || sites_recover(&pc)) {
        registers[REG_RIP] = (greg_t)pc;
        return true;
    }
    if (!is_in_cache(pc))
        return false;
    if (weaver && signal == SIGSEGV && info->si_code == SEGV_MAPERR && offer_fault(pc, info))
        return true;
    if (signal == SIGBUS && info->si_code == BUS_ADRALN && instrument_finish_store(context))
        return true;
    dispatcher.run->fault_code = pc;
    dispatcher.run->fault = (struct fault){
        .signal = signal,
        .code = info->si_code,
        .address = (uint64_t)info->si_addr,
        .trap_number = registers[REG_TRAPNO],
        .error_code = registers[REG_ERR],
    };
    leave_on_return(context, EXIT_NUMBER_FAULT);
    return true;
}

/* How many more blocks cold code must run. */
static int64_t blocks_to_promotion(void)
{
    size_t hot = STORE->hot.fragments_end - FIRST_HOT_FRAGMENT;
    size_t each =
        STORE->pairs_calls ? PAIRED_BLOCKS_PER_HOT_FRAGMENT : COLD_BLOCKS_PER_HOT_FRAGMENT;
    size_t usual = COLD_BLOCKS_PER_PROMOTION + hot * each;
    return (int64_t)debug_setting(DEBUG_COLD_BLOCKS, usual) - dispatcher.cold_blocks;
}

/* When a promotion is due it comes soon, at a point that is all but random. */
static int64_t most_for_cold(void)
{
    int64_t wait = blocks_to_promotion();
    return wait <= 0 ? dispatcher.cold_blocks % 31 : MAX(wait / COLD_COUNTERS, LEAST_COLD_GRANT);
}

/* Shares at most `room` blocks among the counters. A tight loop uses a single counter, so half goes
 * to the one that ran out last. None gets more than `most`. */
static struct balance grant_evenly(uint64_t room, uint64_t most)
{
    int32_t hot = (int32_t)MIN(room / (2UL * COUNTER_COUNT), most);
    int32_t extra = (int32_t)MIN(room / 2, most);
    int32_t cold = (int32_t)MIN(hot, most_for_cold());
#pragma GCC unroll 16
    for (size_t i = 0; i < COLD_COUNTERS; i++)
        MACHINE->counters[i].word = cold;
#pragma GCC unroll 16
    for (size_t i = COLD_COUNTERS; i < COUNTER_COUNT; i++)
        MACHINE->counters[i].word = hot;
    MACHINE->counters[COLD_COUNTERS + dispatcher.busiest_counter].word = hot + extra;
    int64_t all_cold = (int64_t)cold * COLD_COUNTERS;
    return (struct balance){all_cold + (int64_t)hot * HOT_COUNTERS + extra, all_cold};
}

static struct balance grant(uint64_t room, uint64_t most)
{
    struct balance granted = counters_share_by_use ? shares_grant(room, most, most_for_cold())
                                                   : grant_evenly(room, most);
    if (dispatcher.pause_requested)
        run_request_pause();
    return granted;
}

static struct balance left_in_counters(void)
{
    if (counters_share_by_use)
        return shares_left();
    struct balance left = {0};
#pragma GCC unroll 16
    for (size_t i = 0; i < COLD_COUNTERS; i++)
        left.cold += counter_value(i);
    left.all = left.cold;
#pragma GCC unroll 16
    for (size_t i = 0; i < HOT_COUNTERS; i++) {
        int32_t value = counter_value(COLD_COUNTERS + i);
        if (value < 0)
            dispatcher.busiest_counter = i;
        left.all += value;
    }
    return left;
}

static uint64_t blocks_paid(void)
{
    if (dispatcher.run->entry.mode > ENTRY_INDIRECT)
        return guest.completed;
    uint32_t left = 0;
#pragma GCC unroll 16
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        left += MACHINE->counters[i].word;
    return dispatcher.paid_with_grant - ((int32_t)(left << 8) >> 8);
}

struct position dispatch_position(struct entry at)
{
    return (struct position){blocks_paid() + at.debt + 1, at.inside_block ? at.pc : 0};
}

static void arrive(struct dispatch *run, struct entry entry, unsigned spilled)
{
    struct registers *registers = &guest.cpu->registers;
    pins_save(registers, spilled & pinned_registers);
    for (; spilled; spilled &= spilled - 1)
        registers->all[__builtin_ctz(spilled)] = MACHINE->spills[__builtin_ctz(spilled)];
    registers->rip = entry.pc;
    guest.completed += entry.debt;
    guest.inside_block = entry.inside_block;
    run->entry = entry;
}

static struct entry entry_from_engine(enum entry_mode mode, bool past_breakpoint)
{
    return (struct entry){.pc = guest.cpu->registers.rip,
                          .inside_block = guest.inside_block,
                          .mode = mode,
                          .past_breakpoint = past_breakpoint};
}

void dispatch_from_engine(struct dispatch *run, bool past_breakpoint)
{
    run->exit = EXIT_NUMBER_NONE;
    run->entry = entry_from_engine(ENTRY_LINKED, past_breakpoint);
    run->may_pause = false;
}

void dispatch_from_mark(struct dispatch *run, struct mark mark)
{
    arrive(run, mark.at, mark.spilled);
    guest.cpu->registers.rsp -= mark.stack_shift;
    dispatch_from_engine(run, mark.at.past_breakpoint);
}

/* Where a counter runs out is a sample of what has been running. */
static enum need take_sample(uint32_t fragment)
{
    const struct fragment_spec *spec = &fragment_of(fragment)->spec;
    if (spec->checked && watch_charge(spec->entry.pc, dispatcher.latest_blocks))
        return NEED_PROTECTION;
    if (!is_hot(fragment) && blocks_to_promotion() <= 0) {
        dispatcher.cold_blocks = 0;
        cache_promote(fragment);
    }
    return NEED_NOTHING;
}

/* Takes in the exit that translated code has just left by. */
static enum need take_exit(struct dispatch *run)
{
    uint32_t number = MACHINE->exit;
    run->exit = EXIT_NUMBER_NONE;
    run->may_pause = true;
    if (number == EXIT_NUMBER_FAULT)
        return NEED_FAULT_LOCATED;
    if (number == EXIT_NUMBER_NONE) { /* See dispatch_go_on. */
        guest.completed += run->entry.debt;
        return NEED_FETCH_FAULT;
    }
    if (number == EXIT_NUMBER_MISS) {
        if (!is_canonical(MACHINE->target))
            return NEED_BRANCH_LOCATED;
        struct entry entry = chained_entry(MACHINE->target);
        if (entry.mode == ENTRY_VIRTUAL)
            guest.cpu->registers.rsp = MACHINE->spills[GUEST_RSP];
        if (run->entry.mode > ENTRY_INDIRECT)
            entry.mode = run->entry.mode;
        arrive(run, entry, pinned_registers);
        return NEED_NOTHING;
    }
    const struct cache_exit *exit = cache_exit(number);
    if (exit->to.mode == ENTRY_CALLED)
        guest.cpu->registers.rsp = guest.cpu->registers.rcx;
    arrive(run, exit->to, exit->spilled);
    run->exit = number;
    run->may_pause = exit->kind == EXIT_DIRECT && !exit->to.version;
    switch (exit->kind) {
    case EXIT_COUNTER:
        return take_sample(exit->owner);
    case EXIT_SYSCALL:
        return NEED_SYSCALL;
    case EXIT_ENGINE:
        return NEED_ENGINE;
    case EXIT_BREAKPOINT:
        return NEED_BREAKPOINT;
    case EXIT_SPIN_HINT:
        dispatcher.pause_requested = dispatcher.saw_spin_hint = true;
        return NEED_NOTHING;
    case EXIT_STALE:
        return NEED_REMOVAL;
    default:
        return NEED_NOTHING;
    }
}

/* Settles the mode in which to go on. A debt has been counted, so any mode can take over. */
static void choose_mode(struct dispatch *run, bool pausing)
{
    bool linked = !pausing && guest.completed + OVERRUN < run->limit;
    if (linked && run->entry.mode <= ENTRY_INDIRECT)
        return;
    if (is_instrumented && run->exit && cache_exit(run->exit)->kind == EXIT_COUNTER) {
        context_use_engine();
        instrument_cut(cache_exit(run->exit)->jump_end - 1);
    }
    run->exit = EXIT_NUMBER_NONE;
    enum entry_mode mode = run->one_instruction ? ENTRY_INSTRUCTION
                           : linked             ? ENTRY_LINKED
                                                : ENTRY_BLOCK;
    run->entry = entry_from_engine(mode, run->entry.past_breakpoint);
}

static void write_through(const struct registers *registers)
{
    MACHINE->spills[GUEST_RCX] = registers->rcx;
    MACHINE->spills[GUEST_R11] = registers->r11;
}

uint32_t dispatch_go_on(void)
{
    struct dispatch *run = dispatcher.run;
    uint32_t number = MACHINE->exit, times_emptied = STORE->times_emptied;
    if (!run->pass_breakpoint || number < EXIT_NUMBER_FIRST || run->one_instruction ||
        run->entry.mode > ENTRY_INDIRECT || cache_exit(number)->kind != EXIT_BREAKPOINT)
        return 0;
    guest.completed = blocks_paid();
    struct entry entry = cache_exit(number)->to;
    entry.version = 0;
    entry.past_breakpoint = true;
    arrive(run, entry, cache_exit(number)->spilled);
    context_use_engine_without_x87();
    if (is_instrumented)
        instrument_end_run(run, &(struct run_result){.stop = RUN_BREAKPOINT});
    run->pass_breakpoint();

    bool has_exit = STORE->times_emptied == times_emptied;
    uint32_t code = cache_follow_breakpoint(entry, has_exit ? number : EXIT_NUMBER_NONE);
    MACHINE->exit = EXIT_NUMBER_NONE;
    if (!code) {
        context_save_x87();
        return 0;
    }
    write_through(&guest.cpu->registers);
    pins_load(&guest.cpu->registers, pinned_registers);
    context_use_guest(guest.cpu);
    return code;
}

/* Where in the cache to go on, with the registers as that place expects them; 0 if nowhere. */
static uint32_t next_code(struct dispatch *run)
{
    struct registers *registers = &guest.cpu->registers;
    write_through(registers);
    if (run->exit && cache_exit(run->exit)->kind == EXIT_COUNTER) {
        pins_load(registers, cache_exit(run->exit)->spilled & pinned_registers);
        return cache_exit(run->exit)->jump_end;
    }
    uint32_t code = cache_follow(run->entry, run->exit);
    if (!code)
        return 0;
    pins_load(registers, pinned_registers);
    if (is_chained(run->entry)) {
        MACHINE->spills[GUEST_RSP] = registers->rsp;
        registers->r11 = registers->rip;
    }
    if (run->entry.mode == ENTRY_CALLED)
        registers->rcx = registers->rsp;
    return code;
}

/* After an interruption the code goes on with every register as it was, borrowed ones too. */
static void enter(uint32_t code)
{
    for (;; code = dispatcher.interrupted_code) {
        context_use_guest(guest.cpu);
        machine_enter(code);
        if (MACHINE->exit != EXIT_NUMBER_INTERRUPTED)
            return;
        context_use_engine();
        struct entry at = cache_locate_running(dispatcher.interrupted_code);
        dispatcher.report_interruption(dispatch_position(at));
    }
}

static void run_code(const struct dispatch *run, uint32_t code)
{
    if (run->entry.mode > ENTRY_INDIRECT) {
        enter(code);
        return;
    }
    uint64_t paid = guest.completed - run->entry.debt;
    struct balance granted = grant(run->limit - OVERRUN - paid, MIN(run->enough - paid, MAX_GRANT));
    dispatcher.paid_with_grant = paid + granted.all;
    enter(code);
    struct balance left = left_in_counters();
    guest.completed = paid + granted.all - left.all;
    dispatcher.cold_blocks += granted.cold - left.cold;
    dispatcher.latest_blocks = granted.all - left.all;
    planning_count(dispatcher.latest_blocks, granted.cold - left.cold);
}

/* A function of its own, so that the test of light code can tell this indirect call from others. */
__attribute__((noinline)) static bool offer_call(void)
{
    return dispatcher.serve_call();
}

/* As the above. */
__attribute__((noinline)) static bool offer_block(void)
{
    context_use_engine();
    return dispatcher.watch_block(guest.cpu->registers.rip);
}

static enum need dispatch_lightly(struct dispatch *run)
{
    for (;;) {
        bool pausing =
            run->one_instruction || dispatcher.pause_requested || guest.completed >= run->enough;
        if (run->may_pause && run->one_instruction)
            return NEED_NOTHING;
        if (dispatcher.watch_block && run->may_pause && !guest.inside_block)
            pausing |= offer_block();
        if (!guest.inside_block && (guest.completed == run->limit || (pausing && run->may_pause))) {
            dispatcher.pause_requested = false;
            return NEED_NOTHING;
        }
        choose_mode(run, pausing);
        uint32_t code = next_code(run);
        if (!code)
            return NEED_FETCH_FAULT;
        run_code(run, code);
        enum need need = take_exit(run);
        if (need == NEED_SYSCALL && dispatcher.serve_call && offer_call()) {
            dispatch_from_engine(run, false);
            run->may_pause = true;
        } else if (need != NEED_NOTHING) {
            return need;
        }
    }
}

enum need dispatch(struct dispatch *run)
{
    dispatcher.run = run;
    MACHINE->registers = &guest.cpu->registers;
    enum need need = dispatch_lightly(run);
    context_use_engine();
    return need;
}
