/* Follows the calls that copy and close descriptors, and hides the feed's socket from those that
 * take descriptors in other ways than as an argument. */
#include <asm/unistd.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <poll.h>
#include <sys/socket.h>

#include "bbcount/guest/memory.h"
#include "bbcount/record/calls/calls.h"
#include "bbcount/record/core/descriptors.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/core/ticks.h"
#include "bbcount/record/threads/waiting.h"
#include "support/array.h"
#include "support/descriptor_limit.h"

/* The last close of a socket with SO_LINGER waits for its peer, which may be another thread. So a
 * call that closes one is made while the engine holds a copy. -1 if none is needed. */
static int hold_if_lingering(uint64_t fd)
{
    struct linger linger;
    if (!others_may_run() || descriptors_is_hidden(fd) ||
        getsockopt((int)fd, SOL_SOCKET, SO_LINGER, &linger, &(socklen_t){sizeof linger}) < 0 ||
        !linger.l_onoff || !linger.l_linger)
        return -1;
    LIFT_DESCRIPTOR_LIMIT();
    int copy = fcntl((int)fd, F_DUPFD_CLOEXEC, 0);
    return copy < 0 ? -1 : descriptors_move_aside(copy);
}

static int64_t close_waiting(const struct syscall *call)
{
    int64_t result = call_waiting(call, NULL);
    return result == RESULT_RESTART ? FOR_GUEST(kernel_call(call)) : result;
}

static void let_go(const int *held)
{
    if (*held >= 0)
        close_waiting(&(struct syscall){__NR_close, {*held}});
}

#define HOLD_IF_LINGERING(fd) \
    __attribute__((cleanup(let_go), unused)) int held = hold_if_lingering(fd)

static int64_t handle_close(const struct syscall *call)
{
    HOLD_IF_LINGERING(call->arguments[0]);
    /* The number is free afterwards, whatever the result. */
    int64_t result = call_by_table(call);
    descriptors_closed(call->arguments[0], call->arguments[0]);
    return result;
}

/* A child that shares the memory closes only copies. */
static int64_t close_between(unsigned first, unsigned last, unsigned flags)
{
    struct syscall call = {__NR_close_range, {first, last, flags}};
    return !flags && threads_in_own_group() ? close_waiting(&call) : FOR_GUEST(kernel_call(&call));
}

static int64_t handle_close_range(const struct syscall *call)
{
    unsigned first = call->arguments[0];
    unsigned last = call->arguments[1];
    unsigned flags = call->arguments[2];
    unsigned socket = descriptors_socket();

    int64_t result;
    if (descriptors_socket() < 0 || socket < first || socket > last) {
        result = close_between(first, last, flags);
    } else {
        /* An empty range checks the flags and unshares, even if the socket is all there is. */
        result = FOR_GUEST(KERNEL(close_range, CLOSED_DESCRIPTOR, CLOSED_DESCRIPTOR, flags));
        if (result == 0 && first < socket)
            result = close_between(first, socket - 1, flags);
        if (result == 0 && socket < last)
            result = close_between(socket + 1, last, flags);
    }
    if (result == 0 && (flags & CLOSE_RANGE_UNSHARE))
        descriptors_unshared();
    if (result == 0 && !(flags & CLOSE_RANGE_CLOEXEC))
        descriptors_closed(first, last);
    return result;
}

static int64_t handle_dup(const struct syscall *call)
{
    int64_t result = call_by_table(call);
    if (result >= 0)
        descriptors_duplicated((int)call->arguments[0], (int)result);
    return result;
}

/* For a call that asks for the number `wanted`. */
static int64_t duplicate_to(const struct syscall *call, uint64_t wanted)
{
    if (descriptors_is_hidden(wanted) && !descriptors_move_socket())
        return -EMFILE;
    return handle_dup(call);
}

static int64_t handle_dup2(const struct syscall *call)
{
    HOLD_IF_LINGERING(call->arguments[1]);
    return duplicate_to(call, call->arguments[1]);
}

static int64_t handle_fcntl(const struct syscall *call)
{
    int request = (int)call->arguments[1];
    if (request == F_DUPFD || request == F_DUPFD_CLOEXEC)
        return duplicate_to(call, call->arguments[2]);
    int64_t result = call_by_table(call);
    if (request == F_SETLEASE && result == 0)
        descriptors_note_lease();
    if (request == F_SETFL && result == 0 && (call->arguments[2] & O_DIRECT))
        descriptors_edit((int)call->arguments[0])->is_direct = true;
    return result;
}

static int64_t handle_select(const struct syscall *call)
{
    int socket = descriptors_socket();
    if (socket < 0 || socket >= (int)call->arguments[0])
        return call_by_table(call);
    for (int set = 1; set <= 3; set++) {
        uint8_t bits;
        if (call->arguments[set] && guest_read(call->arguments[set] + socket / 8, &bits, 1) &&
            (bits >> socket % 8 & 1))
            return -EBADF;
    }
    return call_by_table(call);
}

/* The address of the first entry that names the socket, or 0. */
static uint64_t find_hidden_entry(uint64_t address, uint32_t count)
{
    struct pollfd entries[64];
    while (count) {
        uint32_t batch = count < COUNT_OF(entries) ? count : COUNT_OF(entries);
        if (!guest_read(address, entries, batch * sizeof *entries))
            return 0;
        for (uint32_t i = 0; i < batch; i++)
            if (descriptors_is_hidden(entries[i].fd))
                return address + i * sizeof *entries;
        address += batch * sizeof *entries;
        count -= batch;
    }
    return 0;
}

/* Programs find their open descriptors by polling every number. A closed one ends the wait at
 * once, so the turn is kept, and no other thread sees the entry while it is changed. */
static int64_t handle_poll(const struct syscall *call)
{
    uint64_t entry = find_hidden_entry(call->arguments[0], call->arguments[1]);
    int closed = CLOSED_DESCRIPTOR;
    if (!entry || !guest_write(entry, &closed, sizeof closed))
        return call_by_table(call);

    struct syscall_row row = *syscall_row(call);
    row.traits.blocks = false;
    int64_t result = call_by_row(call, &row);
    int socket = descriptors_socket();
    journal_write(entry, &socket, sizeof socket);
    return result;
}

bool descriptor_call_needs_handler(const struct syscall *call)
{
    if (call->number == __NR_close)
        return others_may_run() || !descriptors_is_blank((int)call->arguments[0]);
    int request = (int)call->arguments[1];
    return call->number != __NR_fcntl || request == F_DUPFD || request == F_DUPFD_CLOEXEC ||
           request == F_SETLEASE || (request == F_SETFL && call->arguments[2] & O_DIRECT);
}

call_family descriptor_calls = {
    [__NR_close] = handle_close,   [__NR_close_range] = handle_close_range,
    [__NR_dup] = handle_dup,       [__NR_dup2] = handle_dup2,
    [__NR_dup3] = handle_dup2,     [__NR_fcntl] = handle_fcntl,
    [__NR_select] = handle_select, [__NR_pselect6] = handle_select,
    [__NR_poll] = handle_poll,     [__NR_ppoll] = handle_poll,
};
