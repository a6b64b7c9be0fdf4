#include "bbcount/translate/run.h"

#include "bbcount/guest/shadow.h"
#include "bbcount/translate/cache.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/dispatch.h"
#include "bbcount/translate/emulate.h"
#include "bbcount/translate/faults.h"
#include "bbcount/translate/hooks.h"
#include "bbcount/translate/machine.h"
#include "bbcount/translate/sites.h"
#include "bbcount/translate/watch.h"

struct guest guest;

struct error *run_prepare(void)
{
    context_prepare();
    watch_begin(cache_remove_range);
    return cache_create();
}

void run_set_breakpoint(uint64_t address, bool enabled)
{
    translation_set_breakpoint(address, enabled);
    cache_remove_at_breakpoint(address);
}

static bool stop_with(struct run_result *result, enum run_stop stop)
{
    result->stop = stop;
    return true;
}

static bool stop_with_fault(struct run_result *result, struct fault fault)
{
    result->fault = fault;
    return stop_with(result, RUN_FAULT);
}

/* These return whether the run stops. */

static bool handle_instruction(struct dispatch *run, struct run_result *result)
{
    struct fetch fetch;
    struct instruction instruction;
    uint64_t pc = guest.cpu->registers.rip;
    instruction_fetch(pc, &fetch);
    result->length = instruction_request_length(&fetch);
    if (result->length)
        return stop_with(result, RUN_INPUT);
    if (instruction_decode(&fetch, pc, &instruction) != DECODED)
        return stop_with_fault(result, fault_of_fetch(pc));
    /* Only XCR0 and its in-use view exist. */
    if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_XGETBV &&
        (uint32_t)guest.cpu->registers.rcx > 1)
        return stop_with_fault(result, fault_of_protection());
    if (instruction.kind == INSTRUCTION_SYSCALL || instruction.kind == INSTRUCTION_INPUT) {
        result->length = instruction.decoded.length;
        return stop_with(result, instruction.kind == INSTRUCTION_INPUT ? RUN_INPUT : RUN_SYSCALL);
    }
    if (!(is_instrumented ? instrument_emulate(run, &instruction, result)
                          : emulate(&instruction, result)))
        return stop_with(result, RUN_FAULT);
    dispatch_from_engine(run, false);
    run->may_pause = true;
    return false;
}

static struct mark locate_fault(struct dispatch *run, uint32_t code)
{
    struct mark mark = cache_locate(code);
    dispatch_from_mark(run, mark);
    if (is_instrumented)
        instrument_cut_by_fault();
    return mark;
}

/* On a placeholder, or in a site's store to the real memory. A step's own faults are left to it. */
static bool concerns_shadow(const struct dispatch *run, const struct fault *fault, bool is_site)
{
    return fault->trap_number == TRAP_NUMBER_PAGE && !run->one_instruction &&
           (shadow_find(fault->address) || (is_site && !space_find(fault->address)));
}

/* False if the fault is the guest's own. */
static bool pass_shadow(struct dispatch *run, struct fault *fault, bool is_site)
{
    uint64_t pc = guest.cpu->registers.rip;
    if (!is_site && sites_add()) {
        cache_remove_range(pc, pc + 1);
        return true;
    }
    if (!sites_step(fault->address, fault))
        return false;
    dispatch_from_engine(run, false);
    run->may_pause = true;
    return true;
}

static bool handle_fault(struct dispatch *run, struct run_result *result)
{
    struct fault fault = run->fault;
    if (is_instrumented && instrument_take_fault(run))
        return false;
    bool is_site = locate_fault(run, run->fault_code).is_site;
    if (concerns_shadow(run, &fault, is_site) && pass_shadow(run, &fault, is_site))
        return false;
    if (fault.signal == SIGSEGV && fault.code == SEGV_ACCERR && watch_allow_write(fault.address))
        return false;
    if (fault.signal == SIGILL || fault.signal == SIGFPE)
        fault.address = guest.cpu->registers.rip;
    return stop_with_fault(result, fault);
}

static bool meet_need(struct dispatch *run, enum need need, struct run_result *result)
{
    switch (need) {
    case NEED_NOTHING:
        return stop_with(result, RUN_PAUSED);
    case NEED_BREAKPOINT:
        return stop_with(result, RUN_BREAKPOINT);
    case NEED_FETCH_FAULT:
        return stop_with_fault(result, fault_of_fetch(guest.cpu->registers.rip));
    case NEED_SYSCALL:
        result->length = SYSCALL_BYTES;
        return stop_with(result, RUN_SYSCALL);
    case NEED_ENGINE:
        return handle_instruction(run, result);
    case NEED_REMOVAL:
        cache_remove(cache_exit(run->exit)->owner);
        dispatch_from_engine(run, run->entry.past_breakpoint);
        return false;
    case NEED_PROTECTION:
        if (is_instrumented)
            instrument_cut(cache_exit(run->exit)->jump_end - 1);
        watch_retry(fragment_of(cache_exit(run->exit)->owner)->spec.entry.pc);
        dispatch_from_engine(run, run->entry.past_breakpoint);
        return false;
    case NEED_FAULT_LOCATED:
        return handle_fault(run, result);
    case NEED_BRANCH_LOCATED:
        locate_fault(run, CODE_START + MACHINE->source.offset);
        return stop_with_fault(result, fault_of_protection());
    }
    __builtin_unreachable();
}

static struct run_result run_until_stop(struct dispatch *run)
{
    struct run_result result = {0};
    dispatch_from_engine(run, translation_has_breakpoint(guest.cpu->registers.rip));
    while (!meet_need(run, dispatch(run), &result))
        ;
    if (is_instrumented)
        instrument_end_run(run, &result);
    return result;
}

struct run_result run_blocks_passing(uint64_t limit, uint64_t enough, void (*pass)(void))
{
    ASSERT(limit >= guest.completed + guest.inside_block);
    return run_until_stop(
        &(struct dispatch){.limit = limit, .enough = enough, .pass_breakpoint = pass});
}

struct run_result run_blocks(uint64_t limit, uint64_t enough)
{
    return run_blocks_passing(limit, enough, NULL);
}

struct run_result run_instruction(void)
{
    return run_until_stop(&(struct dispatch){.limit = UINT64_MAX, .one_instruction = true});
}
