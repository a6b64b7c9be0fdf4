#include "bbcount/replay/due.h"

#include <inttypes.h>
#include <sys/mman.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/kernel/table.h"
#include "bbcount/replay/events.h"
#include "bbcount/translate/instruction.h"
#include "bbcount/translate/weaver.h"

bool is_due(enum record_kind kind)
{
    const struct record *event = events_next();
    return event && event->kind == kind && event->time == guest_time();
}

bool needs_stop(const struct record *event)
{
    return record_place(event->kind) == BEFORE_BLOCK || event->kind == RECORD_FAULT ||
           event->kind == RECORD_SPLIT || event->kind == RECORD_STALE;
}

bool is_at_recorded_fault(void)
{
    return is_due(RECORD_FAULT) && events_next()->fault.pc == guest.cpu->registers.rip;
}

bool is_at_split(void)
{
    return guest.inside_block && is_due(RECORD_SPLIT) &&
           events_next()->split.pc == guest.cpu->registers.rip;
}

/* Without its bytes. */
static struct instruction next_instruction(void)
{
    struct fetch fetch;
    struct instruction instruction;
    instruction_fetch(guest.cpu->registers.rip, &fetch);
    if (instruction_decode(&fetch, fetch.pc, &instruction) != DECODED)
        return (struct instruction){.kind = INSTRUCTION_PLAIN};
    instruction.bytes = NULL;
    return instruction;
}

const struct record *replay_next_event(void)
{
    return events_next();
}

const struct record *replay_imminent_event(void)
{
    bool is_at_call = is_due(RECORD_SYSCALL) && next_instruction().kind == INSTRUCTION_SYSCALL;
    return is_at_call || is_at_recorded_fault() ? events_next() : NULL;
}

static struct error *unexpected_fault(const struct fault *fault)
{
    uint64_t pc = guest.cpu->registers.rip;
    struct fetch fetch;
    struct instruction instruction;
    instruction_fetch(pc, &fetch);
    if (fault->signal == SIGILL && instruction_decode(&fetch, pc, &instruction) == DECODED)
        return events_diverged("this processor cannot run %s, which needs %s (`record --portable` "
                               "offers a program fewer extensions)",
                               ZydisMnemonicGetString(instruction.decoded.mnemonic),
                               ZydisISASetGetString(instruction.decoded.meta.isa_set));
    return events_diverged("the program got signal %d at 0x%" PRIx64, fault->signal, pc);
}

static struct error *unexpected_call(uint64_t number)
{
    if (syscall_name(number))
        return events_diverged("the program called %s", syscall_name(number));
    return events_diverged("the program made system call %" PRIu64, number);
}

struct error *check_stop(struct run_result *result)
{
    switch (result->stop) {
    case RUN_SYSCALL:
        if ((is_due(RECORD_SYSCALL) || is_due(RECORD_VDSO_CALL)) &&
            events_next()->syscall.number == guest.cpu->registers.rax)
            return NULL;
        return unexpected_call(guest.cpu->registers.rax);
    case RUN_INPUT:
        if (is_due(RECORD_INSTRUCTION))
            return NULL;
        /* The recorder raises the faults of such an instruction itself. */
        result->length = 0;
        if (is_at_recorded_fault())
            return NULL;
        return events_diverged("the program ran an instruction such as rdtsc");
    case RUN_FAULT:
        return is_at_recorded_fault() ? NULL : unexpected_fault(&result->fault);
    default:
        return NULL;
    }
}

/* A replay has no files whose end a mapping could pass, so the page is taken away for the one
 * instruction that got SIGBUS from it. */
struct run_result run_one_instruction(void)
{
    const struct record *event = events_next();
    if (!is_at_recorded_fault())
        return run_instruction();
    const struct mapping *mapping = space_find(event->fault.address);
    if (!mapping && weaver)
        weaver->before_fault(event->fault.address);
    if (!mapping || event->fault.signal != SIGBUS)
        return run_instruction();
    uint64_t page = PAGE_DOWN(event->fault.address);
    guest_will_change(page, PAGE_BYTES);
    mprotect(guest_pointer(page), PAGE_BYTES, PROT_NONE);
    struct run_result result = run_instruction();
    guest_will_change(page, PAGE_BYTES);
    mprotect(guest_pointer(page), PAGE_BYTES, host_protection(mapping->protection));
    return result;
}

bool is_at_last_instruction(void)
{
    struct instruction next = next_instruction();
    return next.kind == INSTRUCTION_SYSCALL || next.kind >= INSTRUCTION_JUMP ||
           is_at_recorded_fault() ||
           (is_due(RECORD_SPLIT) && events_next()->split.pc == next.next_pc);
}
