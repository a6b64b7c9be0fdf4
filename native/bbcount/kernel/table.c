#include "bbcount/kernel/table.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/capability.h>
#include <linux/io_uring.h>
#include <linux/openat2.h>
#include <mqueue.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <time.h>
#include <utime.h>

#include "bbcount/guest/layout.h"
#include "bbcount/kernel/numbers.h"
#include "bbcount/kernel/rows.h"
#include "support/memory.h"

static uint64_t bitmap_bytes(uint64_t bits)
{
    return (bits + 63) / 64 * 8;
}

static uint64_t fd_set_bytes(const struct syscall *call)
{
    int count = (int)call->arguments[0];
    return count > 0 ? bitmap_bytes(count) : 0;
}

static uint64_t node_mask_bytes(const struct syscall *call)
{
    return bitmap_bytes(call->arguments[2]);
}

static uint64_t byte_per_page(const struct syscall *call)
{
    return PAGE_UP(call->arguments[1]) / PAGE_BYTES;
}

/* The largest structures of the quota calls, `if_nextdqblk` and `fs_quota_statv`, fit in this. */
typedef char quota_result[160];
typedef char largest_file_handle[sizeof(struct file_handle) + MAX_HANDLE_SZ];
typedef uint64_t largest_mount_id;
typedef char kernel_ustat[32];
typedef uint64_t cache_counts[5];

#define DESCRIPTOR_SET                                                  \
    {                                                                   \
        .kind = ARGUMENT_OUT, .measure = fd_set_bytes, .type = "fd_set" \
    }
#define NO_PORTS REFUSED(EPERM, "fails: I/O ports cannot be recorded")

/* clang-format off */
#define SYSCALL(name, traits, ...) [__NR_##name] = {#name, {traits}, {__VA_ARGS__}},

static const struct syscall_row table[] = {
#include "bbcount/kernel/file_calls.inc"
#include "bbcount/kernel/process_calls.inc"
};
/* clang-format on */

const char *syscall_name(uint64_t number)
{
    return number < COUNT_OF(table) ? table[number].name : NULL;
}

const struct syscall_row *syscall_row(const struct syscall *call)
{
    if (!syscall_name(call->number))
        return NULL;
    const struct syscall_row *row = &table[call->number];
    while (row->traits.choose)
        row = row->traits.choose(call);
    return row;
}

const struct syscall_row *syscall_fixed_row(uint64_t number)
{
    return syscall_name(number) && !table[number].traits.choose ? &table[number] : NULL;
}

unsigned syscall_pointer_arguments(uint64_t number)
{
    unsigned pointers = 0;
    for (size_t i = 0; syscall_name(number) && i < COUNT_OF(table[number].arguments); i++) {
        enum argument_kind kind = table[number].arguments[i].kind;
        if (argument_is_pointer(kind) || (table[number].traits.choose && kind == ARGUMENT_LONG))
            pointers |= 1U << i;
    }
    return pointers;
}

unsigned syscall_message_flags(const struct syscall *call, const struct syscall_row *row)
{
    for (size_t i = 0; i < COUNT_OF(row->arguments); i++)
        if (row->arguments[i].kind == ARGUMENT_MESSAGE_FLAGS)
            return call->arguments[i];
    return 0;
}

const struct syscall_row *request_find(const struct request_row *rows, size_t count,
                                       uint32_t request, const struct syscall_row *unknown)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i].request == request)
            return &rows[i].row;
    return unknown;
}
