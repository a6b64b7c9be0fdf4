/* This file is light: see translate/context.h. */
#include "bbcount/record/calls/quick_calls.h"

#include <asm/unistd.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "bbcount/guest/hash.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/shadow.h"
#include "bbcount/guest/space.h"
#include "bbcount/kernel/regions.h"
#include "bbcount/record/calls/calls.h"
#include "bbcount/record/calls/file_changes.h"
#include "bbcount/record/calls/lending.h"
#include "bbcount/record/calls/procfs.h"
#include "bbcount/record/core/descriptors.h"
#include "bbcount/record/core/host_clock.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/notice.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/memory/lazy.h"
#include "bbcount/record/memory/vdso.h"
#include "bbcount/record/signals/catcher.h"
#include "bbcount/record/threads/carrying.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/record/threads/waiting.h"
#include "bbcount/translate/context.h"
#include "bbcount/translate/run.h"
#include "bbcount/translate/translation.h"
#include "support/memory.h"

/* Of `fcntl`, these first requests have shapes of their own. */
#define FCNTL_REQUESTS 8
#define PLAIN_MESSAGE_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE | MSG_PEEK)

/* What a call's number comes to. */
struct shape {
    bool is_known;
    bool has_path_handler, has_descriptor_handler;
    uint8_t checked, logged;       /* A bit for each argument that needs it. */
    const struct syscall_row *row; /* NULL if no such call is quick. */
};

static struct shape shape_of(const struct syscall *call)
{
    struct shape shape = {.is_known = true,
                          .has_path_handler = procfs_calls[call->number],
                          .has_descriptor_handler = descriptor_calls[call->number]};
    bool may_go_by_row = shape.has_path_handler || shape.has_descriptor_handler;
    const struct syscall_row *row =
        may_go_by_row ? syscall_row(call) : call_plain_row(call->number);
    if (!row || row->traits.is_refused || row->traits.warning)
        return shape;
    shape.row = row;
    for (size_t index = 0; index < COUNT_OF(row->arguments); index++) {
        shape.checked |= (row->arguments[index].kind >= ARGUMENT_MESSAGE_FLAGS) << index;
        shape.logged |= (row->arguments[index].kind >= ARGUMENT_SENT) << index;
    }
    return shape;
}

static const struct shape *find_shape(const struct syscall *call)
{
    static struct shape shapes[CALL_NUMBER_LIMIT + FCNTL_REQUESTS];
    uint64_t index = call->number;
    if (index == __NR_fcntl) {
        if (call->arguments[1] >= FCNTL_REQUESTS)
            return NULL;
        index = CALL_NUMBER_LIMIT + call->arguments[1];
    }
    if (!shapes[index].is_known) {
        context_use_engine();
        shapes[index] = shape_of(call);
    }
    return shapes[index].row ? &shapes[index] : NULL;
}

static bool is_ordinary_descriptor(int fd, bool is_target)
{
    const struct descriptor *descriptor = descriptors_find(fd);
    if (descriptors_is_hidden(fd) || descriptor->served || descriptor->is_direct ||
        descriptor->memory_table)
        return false;
    return !is_target || (!descriptor->named_thread && file_is_known_unmapped(descriptor));
}

/* Whether it is writable, and holds no code whose translations would have to go. */
static bool is_plain_data(uint64_t address, uint64_t size)
{
    const struct mapping *mapping = space_find(address);
    return mapping && size <= mapping->end - address &&
           !(mapping->flags & (MAPPING_FILE | MAPPING_SHADOWED)) &&
           mapping->protection == (PROT_READ | PROT_WRITE);
}

static bool is_plain_string(const struct shape *shape, uint64_t address)
{
    const struct mapping *mapping = space_find(address);
    if (!mapping || mapping->flags & (MAPPING_LAZY | MAPPING_SHADOWED | MAPPING_SHARED))
        return false;
    const char *text = guest_pointer(address);
    size_t size = guest_string_size(text, MIN(mapping->end - address, PATH_MAX));
    return size && !(shape->has_path_handler && procfs_may_name_entry(text, size - 1));
}

/* The most bytes that the kernel uses at an argument that has no `measure`. */
static uint64_t room_of(const struct syscall_row *row, const struct syscall *call,
                        const struct argument *argument)
{
    uint64_t count = argument->unit ? syscall_count(call, row, argument->count) : 0;
    return argument->fixed + MIN(count, MAX_TRANSFER) * argument->unit;
}

static bool is_quick_pointer(const struct shape *shape, const struct syscall *call, uint8_t index)
{
    const struct syscall_row *row = shape->row;
    const struct argument *argument = &row->arguments[index];
    uint64_t address = call->arguments[index], room = room_of(row, call, argument);
    if (argument->measure)
        return false;
    switch (argument->kind) {
    case ARGUMENT_PATH:
    case ARGUMENT_STRING:
        return is_plain_string(shape, address);
    case ARGUMENT_IN: /* One of a call that waits may be a timeout or a set of signals. */
        return !row->traits.blocks && lending_is_needless(address, room);
    case ARGUMENT_SENT:
        return row->arguments[0].kind == ARGUMENT_TARGET_FD && room <= SHORT_OUTPUT_BYTES &&
               !lazy_overlaps(address, room) && !shadow_overlaps(address, room);
    case ARGUMENT_OUT:
        return is_plain_data(address, room);
    case ARGUMENT_OUT_BY_RESULT:
        return !argument->fixed && is_plain_data(address, room);
    default:
        return false;
    }
}

static bool is_quick_argument(const struct shape *shape, const struct syscall *call, uint8_t index)
{
    enum argument_kind kind = shape->row->arguments[index].kind;
    uint64_t value = call->arguments[index];
    if (argument_is_pointer(kind))
        return !value || is_quick_pointer(shape, call, index);
    if (kind >= ARGUMENT_FD)
        return is_ordinary_descriptor((int)value, kind == ARGUMENT_TARGET_FD);
    return !(value & ~PLAIN_MESSAGE_FLAGS);
}

static bool is_quick(const struct shape *shape, const struct syscall *call)
{
    if ((shape->row->traits.blocks && others_may_run()) ||
        (shape->has_path_handler && procfs_call_needs_handler(call)) ||
        (shape->has_descriptor_handler && descriptor_call_needs_handler(call)))
        return false;
    for (unsigned left = shape->checked; left; left &= left - 1)
        if (!is_quick_argument(shape, call, __builtin_ctz(left)))
            return false;
    return true;
}

static void log_memory(const struct shape *shape, const struct syscall *call, int64_t result)
{
    for (unsigned left = shape->logged; left; left &= left - 1) {
        const struct argument *argument = &shape->row->arguments[__builtin_ctz(left)];
        uint64_t address = call->arguments[__builtin_ctz(left)];
        if (!address)
            continue;
        if (argument->kind == ARGUMENT_SENT) {
            if (result > 0)
                journal_output(descriptors_stream((int)call->arguments[0]), address, result);
            continue;
        }
        uint64_t room = room_of(shape->row, call, argument);
        if (result == -EFAULT || (result >= 0 && argument->kind == ARGUMENT_OUT))
            journal_memory(address, room);
        else if (result > 0)
            journal_memory(address, MIN(room, (uint64_t)result * argument->unit));
    }
}

static int64_t wait_in_call(const struct syscall *call)
{
    int64_t result = FOR_GUEST(interruptible_call(call, &running->signals.interrupted));
    result = notice_take_back(call, result);
    if (result != -EINTR && result != RESULT_RESTART)
        return result;
    context_use_engine();
    return call_keep_waiting(call, NULL, result, journal_stamp());
}

static void record_by_shape(const struct shape *shape, const struct syscall *call)
{
    journal_call(RECORD_SYSCALL, SYSCALL_BYTES);
    ticks_before_wait();
    int64_t result = shape->row->traits.blocks ? wait_in_call(call) : FOR_GUEST(kernel_call(call));
    log_memory(shape, call, result);
    if (result == RESULT_RESTART || running->cut.kind) {
        context_use_engine();
        call_end(call->number, SYSCALL_BYTES, result);
    } else {
        ticks_return(result);
    }
}

static bool record_clock(const struct syscall *call)
{
    uint64_t address = call->arguments[1];
    if (call->number != __NR_clock_gettime || !is_plain_data(address, sizeof(struct timespec)))
        return false;
    journal_call(RECORD_VDSO_CALL, SYSCALL_BYTES);
    int result = FOR_GUEST(host_clock_read((clockid_t)call->arguments[0], guest_pointer(address)));
    if (result == 0)
        journal_memory(address, sizeof(struct timespec));
    ticks_return(result);
    return true;
}

static unsigned suspensions;

void quick_calls_suspend(void)
{
    suspensions++;
}

void quick_calls_resume(void)
{
    suspensions--;
}

bool quick_call_record(void)
{
    const struct registers *registers = &guest.cpu->registers;
    struct syscall call = call_in(registers);
    if (registers->rax >= CALL_NUMBER_LIMIT || running->signals.interrupted ||
        running->signals.caught)
        return false;
    if (vdso_contains(registers->rip))
        return (running == carrier || carrying_reads_clock(&call)) && record_clock(&call);
    const struct shape *shape = running == carrier && !suspensions ? find_shape(&call) : NULL;
    if (!shape || !is_quick(shape, &call))
        return false;
    record_by_shape(shape, &call);
    return true;
}
