#include "bbcount/record/calls/lending.h"

#include <asm/unistd.h>
#include <errno.h>
#include <sys/param.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/shadow.h"
#include "bbcount/kernel/regions.h"
#include "bbcount/record/memory/lazy.h"
#include "bbcount/record/threads/futex.h"
#include "bbcount/record/threads/waiting.h"
#include "support/memory.h"

/* The kernel's limit for an argument of execve, which is the longest string that it takes. */
#define LONGEST_STRING (32 * PAGE_BYTES)
/* What a structure may point to, such as the longest BPF program. */
#define LONGEST_POINTED_TO (64UL << 10)
#define WORDS_THAT_MAY_POINT 16

/* lazy_lend or lazy_hold, for memory of which the call may use only a part. */
typedef void offering(uint64_t address, uint64_t length);

static void hold_string(uint64_t address)
{
    if (!lazy_overlaps(address, LONGEST_STRING))
        return;
    char part[PAGE_BYTES];
    for (uint64_t at = address; at - address < LONGEST_STRING; at = PAGE_DOWN(at) + PAGE_BYTES) {
        lazy_hold(at, 1);
        if (guest_read_string(at, part, PAGE_BYTES - at % PAGE_BYTES) != -ENAMETOOLONG)
            return;
    }
}

static bool hold_and_read(uint64_t address, void *buffer, size_t size)
{
    lazy_hold(address, size);
    return guest_read(address, buffer, size);
}

static void hold_strings(uint64_t address)
{
    for (uint64_t string; hold_and_read(address, &string, sizeof(string)) && string;
         address += sizeof(string))
        hold_string(string);
}

/* No row says which of a structure's words are pointers, but lending in vain does no harm. */
static void lend_pointed_to(uint64_t address, uint64_t size)
{
    uint64_t words[WORDS_THAT_MAY_POINT];
    size_t count = MIN(size / sizeof(*words), COUNT_OF(words));
    if (!guest_read(address, words, count * sizeof(*words)))
        return;
    for (size_t index = 0; index < count; index++)
        if (lazy_overlaps(words[index], 1))
            lazy_lend(words[index], LONGEST_POINTED_TO);
}

bool lending_is_needless(uint64_t address, uint64_t size)
{
    uint64_t words[WORDS_THAT_MAY_POINT];
    size_t count = size / sizeof(*words);
    if (size > sizeof(words) || shadows_are_used() || lazy_overlaps(address, size) ||
        !guest_read_known(address, words, count * sizeof(*words)))
        return false;
    for (size_t index = 0; index < count; index++)
        if (lazy_overlaps(words[index], 1))
            return false;
    return true;
}

/* The row does not say how much is used there, unless a size follows. */
static void offer_address(const struct syscall *call, const struct syscall_row *row, unsigned index,
                          offering *offer)
{
    if (row->traits.is_refused || call->number == __NR_msync)
        return;
    bool has_size = index < 5 && row->arguments[index + 1].kind == ARGUMENT_SIZE;
    uint64_t size = has_size ? MIN(call->arguments[index + 1], USER_SPACE_END) : 0;
    uint64_t more = offer == lazy_lend ? LONGEST_POINTED_TO : has_size ? sizeof(long) : PAGE_BYTES;
    offer(call->arguments[index], size + more);
}

static void hold_futex_words(const struct syscall *call)
{
    lazy_hold(call->arguments[0], sizeof(uint32_t));
    if (futex_has_timeout(call))
        lazy_hold(call->arguments[3], sizeof(struct timespec));
    if (futex_has_second_word(call))
        lazy_hold(call->arguments[4], sizeof(uint32_t));
}

bool lending_is_unsafe(const struct syscall_row *row)
{
    return row->traits.blocks && lazy_overlaps(0, USER_SPACE_END) && others_may_run();
}

/* Only the call's own vector of process_vm_writev leads to memory of this process. */
static struct syscall_row row_for_inputs(const struct syscall *call, const struct syscall_row *row)
{
    struct syscall_row fitted = *row;
    if (call->number == __NR_process_vm_writev)
        fitted.arguments[1].kind = ARGUMENT_SENT_VECTOR;
    return fitted;
}

static void offer_input(const struct region *input, const struct syscall_row *row, offering *offer)
{
    if (!input->is_bulk)
        lazy_hold(input->address, input->capacity);
    else if (!lending_is_unsafe(row) && !row->traits.is_refused)
        lazy_lend(input->address, input->capacity);
    if (input->is_sent)
        return;
    if (shadows_are_used())
        shadow_refresh(input->address,
                       MIN(input->capacity, input->is_bulk ? PAGE_BYTES : SIZE_MAX));
    if (offer == lazy_lend && input->holder == HELD_BY_CALL &&
        row->arguments[input->slot].kind == ARGUMENT_IN && lazy_overlaps(0, USER_SPACE_END))
        lend_pointed_to(input->address, input->capacity);
}

static void offer_inputs(const struct syscall *call, const struct syscall_row *row, offering *offer)
{
    struct regions regions;
    regions_find(&regions, call, row);
    size_t outputs = regions.count;
    regions_add_inputs(&regions, call, row);
    for (size_t i = outputs; i < regions.count; i++)
        offer_input(&regions.items[i], row, offer);
    regions_release(&regions);
}

/* What a row says too little of to make regions. */
static void offer_others(const struct syscall *call, const struct syscall_row *row, offering *offer)
{
    if (call->number == __NR_futex)
        hold_futex_words(call);
    for (unsigned index = 0; index < COUNT_OF(row->arguments); index++) {
        if (row->arguments[index].kind == ARGUMENT_ADDRESS && call->arguments[index])
            offer_address(call, row, index, offer);
        else if (row->arguments[index].kind == ARGUMENT_STRINGS)
            hold_strings(call->arguments[index]);
    }
}

void lending_begin(const struct syscall *call)
{
    bool has_lazy = lazy_overlaps(0, USER_SPACE_END);
    const struct syscall_row *row = has_lazy || shadows_are_used() ? syscall_row(call) : NULL;
    if (!row)
        return;
    bool may_wait = row->traits.blocks || row->traits.is_refused;
    offering *offer = may_wait && others_may_run() ? lazy_hold : lazy_lend;
    struct syscall_row fitted = row_for_inputs(call, row);
    offer_inputs(call, &fitted, offer);
    if (has_lazy)
        offer_others(call, row, offer);
}
