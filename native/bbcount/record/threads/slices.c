#include "bbcount/record/threads/slices.h"

#include <string.h>
#include <sys/param.h>

#include "bbcount/record/threads/carrying.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/record/threads/turn.h"
#include "bbcount/record/threads/waiting.h"
#include "bbcount/translate/instruction.h"
#include "bbcount/translate/run.h"
#include "support/memory.h"

#define FEWEST_BLOCKS 512
/* Also how often a computation looks at the clock. */
#define MOST_BLOCKS (1UL << 19)
/* For when the threads that wait are given no processor on which to ask for the turn. */
#define SLICE_BLOCKS (4 * MOST_BLOCKS)
#define LONGEST_SPIN_LOOP 16
/* Early pauses cost time, so they stop once this many in a row have found no spinning. */
#define WATCHFUL_PAUSES 200

/* In blocks, from one `pause` to the next. */
#define LONGEST_LAP 64
/* So many times in a row, threads may give way at once and find nothing to do when they are back.
 */
#define FRUITLESS_SWITCHES 64

static unsigned watchful_pauses_left;

static struct {
    const struct thread *thread; /* That which has paused last, if at a hint. */
    uint64_t blocks;             /* Completed by then. */
    unsigned fruitless;
    bool has_yielded;
} hints;

static bool does_work(const struct instruction *instruction)
{
    ZydisInstructionCategory category = instruction->decoded.meta.category;
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    /* These store only what was there, in a loop that fails to take a lock. */
    if (mnemonic == ZYDIS_MNEMONIC_XCHG || mnemonic == ZYDIS_MNEMONIC_CMPXCHG)
        return false;
    bool is_integer = instruction->decoded.meta.isa_ext == ZYDIS_ISA_EXT_BASE ||
                      instruction->decoded.meta.isa_ext == ZYDIS_ISA_EXT_LONGMODE;
    return !is_integer ||
           (category != ZYDIS_CATEGORY_WIDENOP && instruction_may_store(instruction));
}

/* Follows the code as a loop would run: backward branches are taken and forward ones are not. It
 * spins if it says so with `pause`, or comes round with the same registers and has stored nothing.
 */
bool slice_is_spinning(bool has_same_registers)
{
    uint64_t start = guest.cpu->registers.rip, pc = start;
    bool is_idle = has_same_registers;
    struct fetch fetch;
    instruction_fetch(pc, &fetch);
    for (int count = 0; count < LONGEST_SPIN_LOOP; count++) {
        struct instruction instruction;
        if (instruction_decode(&fetch, pc, &instruction) != DECODED ||
            instruction.kind >= INSTRUCTION_CALL)
            return false;
        if (instruction.decoded.mnemonic == ZYDIS_MNEMONIC_PAUSE)
            return true;
        is_idle = is_idle && !does_work(&instruction);
        pc = instruction.next_pc;
        if (instruction.kind == INSTRUCTION_JUMP ||
            (instruction.kind > INSTRUCTION_JUMP && instruction.target < pc)) {
            pc = instruction.target;
            instruction_fetch(pc, &fetch);
        }
        if (pc == start)
            return is_idle;
    }
    return false;
}

uint64_t slice_blocks(void)
{
    run_heed_spin_hint(turn_is_wanted() && !(hints.thread == running && running->spin_blocks));
    if (!watchful_pauses_left || !others_may_run())
        return MOST_BLOCKS;
    return MIN(MAX(turn_blocks(), MAX(running->spin_blocks, FEWEST_BLOCKS)), MOST_BLOCKS);
}

static void be_more_patient(struct thread *thread)
{
    thread->spin_blocks = MIN(MAX(2 * thread->spin_blocks, FEWEST_BLOCKS), MOST_BLOCKS);
}

/* A thread that has just come round to a second `pause` spins, and that *lap* is what it runs when
 * it has nothing to do. Returns whether it should give way. */
static bool follow_hint(struct thread *thread)
{
    uint64_t pc = guest.cpu->registers.rip, lap = guest.completed - hints.blocks;
    bool is_second = TAKE(hints.thread, thread) == thread && lap < turn_blocks();
    hints.blocks = guest.completed;
    if (is_second && lap <= LONGEST_LAP) {
        thread->lap_blocks = lap;
        thread->lap_pc = pc;
        return true;
    }
    if (pc != thread->lap_pc || turn_blocks() > thread->lap_blocks) {
        thread->spin_blocks = hints.fruitless = 0;
        /* Where it has spun before, a second lap would find nothing new. */
        return pc == thread->lap_pc;
    }
    if (hints.fruitless < FRUITLESS_SWITCHES + threads_count()) {
        hints.fruitless++;
        return true;
    }
    be_more_patient(thread);
    return false;
}

/* For a pause that no hint has caused. */
static bool finds_spinning(struct thread *thread)
{
    const struct registers *registers = &guest.cpu->registers;
    bool has_same_registers = memcmp(registers, &thread->at_pause, sizeof(*registers)) == 0;
    thread->at_pause = *registers;

    bool spins = slice_is_spinning(has_same_registers);
    bool was_patient = TAKE(hints.thread, NULL) == thread && thread->spin_blocks;
    /* If giving way has not helped, it does so ever less often: each switch is logged. */
    if (!spins || (!was_patient && !has_same_registers))
        thread->spin_blocks = 0;
    else if (!was_patient)
        be_more_patient(thread);
    return spins;
}

void slice_end_soon(void)
{
    hints.has_yielded = true;
    run_request_pause();
}

void slice_check(void)
{
    bool has_hint = run_take_spin_hint(), has_yielded = TAKE(hints.has_yielded, false);
    if (!others_may_run())
        return;
    bool spins = has_yielded || (has_hint ? follow_hint(running) : finds_spinning(running));
    /* A thread whose hints are heeded says itself when it spins. */
    if (has_hint ? running->spin_blocks : spins)
        watchful_pauses_left = WATCHFUL_PAUSES;
    else if (watchful_pauses_left)
        watchful_pauses_left--;
    if (spins) {
        hints.thread = NULL;
        carrying_give_way();
    } else if (turn_is_overdue() || turn_blocks() >= SLICE_BLOCKS) {
        turn_yield_paused();
    }
}
