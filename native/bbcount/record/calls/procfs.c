/* The calls that take a path into /proc/self, or read what was opened there. */
#include "bbcount/record/calls/procfs.h"

#include <asm/unistd.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/shadow.h"
#include "bbcount/record/calls/calls.h"
#include "bbcount/record/calls/file_changes.h"
#include "bbcount/record/calls/procfs_maps.h"
#include "bbcount/record/calls/procfs_paths.h"
#include "bbcount/record/calls/procfs_usage.h"
#include "bbcount/record/calls/remote_memory.h"
#include "bbcount/record/core/descriptors.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/memory/lazy.h"
#include "support/descriptor_limit.h"
#include "support/descriptor_path.h"
#include "support/memory.h"

static struct {
    char *executable;
    struct stat file; /* That had this path at the start. */
    char *auxv;
    size_t auxv_size;
} program;

static char *copy_of(const void *bytes, size_t size)
{
    return memcpy(allocate(size), bytes, size);
}

void procfs_set_executable(int fd, const char *path)
{
    fstat(fd, &program.file);
    free(program.executable);
    program.executable = format_text("%s", path);
}

void procfs_set_auxv(const void *vector, size_t size)
{
    free(program.auxv);
    program.auxv = copy_of(vector, size);
    program.auxv_size = size;
}

static char *generate_auxv(int fd, size_t *size)
{
    (void)fd;
    *size = program.auxv_size;
    return copy_of(program.auxv, program.auxv_size);
}

bool procfs_names_executable(int directory, const char *path)
{
    unsigned stream;
    return procfs_entry_at(directory, path, &stream) == ENTRY_EXECUTABLE;
}

static int fetch_executable(void)
{
    LIFT_DESCRIPTOR_LIMIT();
    return feed_open_program(journal_feed());
}

char *procfs_reach_executable(const char *path, int *held)
{
    struct stat now;
    bool is_in_place = lstat(program.executable, &now) == 0 && now.st_dev == program.file.st_dev &&
                       now.st_ino == program.file.st_ino;
    *held = is_in_place ? -1 : fetch_executable();
    if (*held < 0)
        return format_text("%s", program.executable);
    *held = descriptors_move_aside(*held);
    AUTO_FREE char *link = descriptor_link(*held);
    if (lstat(link, &now) == 0)
        return TAKE(link, NULL);
    return format_text("%.*sfd/%d", (int)(basename(path) - path), path, *held);
}

/* A call's path, and what it leads to. */
struct named_entry {
    enum procfs_entry entry;
    unsigned stream;
    int index; /* Of the path among the arguments. */
    int directory;
};

static struct named_entry find_entry(const struct syscall *call)
{
    struct named_entry named = {.index = syscall_row(call)->arguments[0].kind != ARGUMENT_PATH};
    named.directory = named.index ? (int)call->arguments[0] : AT_FDCWD;
    char path[PATH_MAX];
    if (guest_read_string(call->arguments[named.index], path, sizeof path) > 0)
        named.entry = procfs_entry_at(named.directory, path, &named.stream);
    return named;
}

static char *reach_executable(const struct syscall *call, struct named_entry named, int *held)
{
    char path[PATH_MAX] = "";
    guest_read_string(call->arguments[named.index], path, sizeof path - 1);
    return procfs_reach_executable(path, held);
}

/* The kernel names a link in map_files after where the real memory is. */
static int64_t call_on_mapped_file(const struct syscall *call, struct named_entry named)
{
    char path[PATH_MAX] = "", *rest;
    guest_read_string(call->arguments[named.index], path, sizeof path - 1);
    const char *name = basename(path);
    uint64_t start = strtoull(name, &rest, 16), end = strtoull(rest + (*rest == '-'), NULL, 16);
    uint64_t real = real_address(shadow_find(start), start);
    AUTO_FREE char *moved =
        format_text("%.*s%lx-%lx", (int)(name - path), path, real, real + (end - start));
    struct syscall redirected = *call;
    if (real != start)
        redirected.arguments[named.index] = (uint64_t)moved;
    lazy_lend(start, end - start); /* Its barriers cut it up. */
    return call_by_table(&redirected);
}

static int64_t call_on_entry(const struct syscall *call, struct named_entry named, bool follows)
{
    if (named.entry == ENTRY_MAPPED_FILE)
        return call_on_mapped_file(call, named);
    if (named.entry == ENTRY_SOCKET)
        return -ENOENT;
    if (named.entry != ENTRY_EXECUTABLE || !follows)
        return call_by_table(call);
    AUTO_CLOSE int held = -1;
    AUTO_FREE char *path = reach_executable(call, named, &held);
    struct syscall redirected = *call;
    redirected.arguments[named.index] = (uint64_t)path;
    return call_by_table(&redirected);
}

static int64_t handle_inspection(const struct syscall *call)
{
    const struct syscall_row *row = syscall_row(call);
    bool follows = call->number != __NR_lstat;
    for (size_t i = 0; i < COUNT_OF(row->arguments); i++)
        if (row->arguments[i].kind == ARGUMENT_AT_FLAGS && call->arguments[i] & AT_SYMLINK_NOFOLLOW)
            follows = false;
    return call_on_entry(call, find_entry(call), follows);
}

static int64_t handle_readlink(const struct syscall *call)
{
    struct named_entry named = find_entry(call);
    if (named.entry != ENTRY_EXECUTABLE)
        return call_on_entry(call, named, false);
    int room = (int)call->arguments[named.index + 2];
    if (room <= 0)
        return -EINVAL;
    AUTO_CLOSE int held = -1;
    AUTO_FREE char *path = reach_executable(call, named, &held);
    char target[PATH_MAX] = "";
    const char *name = held >= 0 && readlinkat(named.directory, path, target, sizeof target - 1) > 0
                           ? target
                           : path;
    int64_t length = (int64_t)strnlen(name, room);
    return journal_write(call->arguments[named.index + 1], name, length) ? length : -EFAULT;
}

static uint64_t open_flags(const struct syscall *call, int path_index)
{
    uint64_t flags = call->arguments[path_index + 1];
    if (call->number == __NR_creat)
        return O_CREAT | O_WRONLY | O_TRUNC;
    /* They come first in a `struct open_how`. */
    if (call->number == __NR_openat2 && !guest_read(flags, &flags, sizeof flags))
        return 0;
    return flags;
}

static void serve(int fd, char *(*generate)(int fd, size_t *size))
{
    struct served_file *file = allocate(sizeof *file);
    *file = (struct served_file){.references = 1, .generate = generate};
    descriptors_edit(fd)->served = file;
}

void procfs_note_opened(int fd, enum procfs_entry entry, unsigned stream, uint64_t flags)
{
    if (flags & O_PATH)
        return;
    bool writes = (flags & O_ACCMODE) != O_RDONLY;
    if (flags & O_DIRECT)
        descriptors_edit(fd)->is_direct = true;
    if (flags & O_TRUNC)
        file_was_emptied(fd);

    if (entry == ENTRY_MEMORY || entry == ENTRY_FOREIGN_MEMORY)
        remote_note_opened(fd, entry == ENTRY_MEMORY);

    if (entry == ENTRY_MAPS)
        serve(fd, procfs_maps);
    else if (entry == ENTRY_SMAPS)
        serve(fd, procfs_smaps);
    else if (entry == ENTRY_STATUS)
        serve(fd, procfs_status);
    else if (entry == ENTRY_STATM)
        serve(fd, procfs_statm);
    else if (entry == ENTRY_STAT)
        serve(fd, procfs_stat);
    else if (entry == ENTRY_LIMITS)
        serve(fd, procfs_limits);
    else if (entry == ENTRY_AUXV && program.auxv)
        serve(fd, generate_auxv);
    else if (entry == ENTRY_STREAM && writes)
        descriptors_edit(fd)->stream = stream;
    else if (entry == ENTRY_MEMORY && writes)
        descriptors_edit(fd)->memory_owner = getpid();
    else if (entry == ENTRY_THREAD_NAME && writes)
        descriptors_edit(fd)->named_thread = procfs_thread_of(fd);
    else if (entry == ENTRY_PERF_MAP && writes)
        feed_show_perf_map(journal_feed(), fd);
    else if (entry == ENTRY_FOREIGN_MEMORY && writes)
        journal_warn("the program opened another process's memory for writing, and that process's "
                     "replay may diverge");
}

static int64_t handle_open(const struct syscall *call)
{
    struct named_entry named = find_entry(call);
    uint64_t flags = open_flags(call, named.index);
    int64_t result = call_on_entry(call, named, !(flags & O_NOFOLLOW));
    if (result >= 0)
        procfs_note_opened((int)result, named.entry, named.stream, flags);
    return result;
}

static int64_t copy_out(const struct served_file *file, uint64_t position, struct iovec part)
{
    uint64_t left = position < file->size ? file->size - position : 0;
    uint64_t length = part.iov_len < left ? part.iov_len : left;
    if (length && !journal_write((uint64_t)part.iov_base, file->content + position, length))
        return -EFAULT;
    return (int64_t)length;
}

static int64_t read_served(struct served_file *file, const struct syscall *call, uint64_t position)
{
    if (position == 0 || !file->content) {
        free(file->content);
        file->content = file->generate((int)call->arguments[0], &file->size);
    }
    struct iovec part = {guest_pointer(call->arguments[1]), call->arguments[2]};
    if (call->number == __NR_read || call->number == __NR_pread64)
        return copy_out(file, position, part);

    if (call->arguments[2] > UIO_MAXIOV)
        return -EINVAL;
    int64_t total = 0;
    for (uint64_t i = 0; i < call->arguments[2]; i++) {
        bool is_readable = guest_read(call->arguments[1] + i * sizeof part, &part, sizeof part);
        int64_t length = is_readable ? copy_out(file, position + total, part) : -EFAULT;
        if (length < 0)
            return total ? total : length;
        total += length;
    }
    return total;
}

static int64_t handle_write(const struct syscall *call)
{
    bool is_memory = descriptors_find((int)call->arguments[0])->memory_table;
    return is_memory ? remote_transfer_by_file(call, true) : call_by_table(call);
}

static int64_t handle_read(const struct syscall *call)
{
    if (descriptors_find((int)call->arguments[0])->memory_table)
        return remote_transfer_by_file(call, false);
    struct served_file *file = descriptors_find((int)call->arguments[0])->served;
    if (!file)
        return call_by_table(call);

    int64_t offset = (int64_t)call->arguments[3];
    if (call->number == __NR_pread64 || call->number == __NR_preadv ||
        (call->number == __NR_preadv2 && offset != -1))
        return offset < 0 ? -EINVAL : read_served(file, call, offset);
    int64_t result = read_served(file, call, file->position);
    if (result > 0)
        file->position += result;
    return result;
}

bool procfs_is_half_read(void)
{
    for (int fd = 0; fd < descriptors_end(); fd++) {
        const struct served_file *file = descriptors_find(fd)->served;
        if (file && file->position && file->position < file->size)
            return true;
    }
    return false;
}

void procfs_hand_over(void)
{
    for (int fd = 0; fd < descriptors_end(); fd++) {
        const struct served_file *file = descriptors_find(fd)->served;
        /* The kernel's text may be longer. */
        if (file && file->position)
            lseek(fd, file->position < file->size ? (off_t)file->position : INT_MAX, SEEK_SET);
    }
}

static int64_t handle_lseek(const struct syscall *call)
{
    struct served_file *file = descriptors_find((int)call->arguments[0])->served;
    if (!file)
        return call_by_table(call);
    int whence = (int)call->arguments[2];
    uint64_t position = call->arguments[1] + (whence == SEEK_CUR ? file->position : 0);
    if ((whence != SEEK_SET && whence != SEEK_CUR) || position > INT64_MAX)
        return -EINVAL;
    file->position = position;
    return (int64_t)position;
}

/* Takes the socket's entry out of a listing of the process's descriptors. Returns the new size. */
static int64_t drop_hidden_entry(const struct syscall *call, int64_t size)
{
    /* The older structure has its type at the end, and its name a byte earlier. */
    size_t name_offset = offsetof(struct dirent64, d_name) - (call->number == __NR_getdents);
    char name[16];
    int length = snprintf(name, sizeof name, "%d", descriptors_socket());
    AUTO_FREE char *listing = reallocate(NULL, size, 1);
    if (!guest_read(call->arguments[1], listing, size) ||
        !memmem(listing, size, name, length + 1) ||
        !procfs_lists_descriptors((int)call->arguments[0]))
        return size;

    for (int64_t at = 0, next; at < size; at = next) {
        next = at + ((const struct dirent64 *)(listing + at))->d_reclen;
        if (strcmp(listing + at + name_offset, name) == 0) {
            journal_write(call->arguments[1] + at, listing + next, size - next);
            return size - (next - at);
        }
    }
    return size;
}

static int64_t handle_getdents(const struct syscall *call)
{
    int64_t size = call_by_table(call);
    if (size <= 0)
        return size;
    size = drop_hidden_entry(call, size);
    /* A size of 0 would end the listing. */
    return size ? size : call_by_table(call);
}

bool procfs_call_needs_handler(const struct syscall *call)
{
    call_handler *handler = procfs_calls[call->number];
    if (handler == handle_inspection || handler == handle_readlink)
        return false;
    bool is_at = call->number == __NR_openat;
    return (!is_at && call->number != __NR_open) ||
           call->arguments[1 + is_at] & (O_DIRECT | O_TRUNC);
}

call_family procfs_calls = {
    [__NR_open] = handle_open,
    [__NR_openat] = handle_open,
    [__NR_openat2] = handle_open,
    [__NR_creat] = handle_open,
    [__NR_stat] = handle_inspection,
    [__NR_lstat] = handle_inspection,
    [__NR_newfstatat] = handle_inspection,
    [__NR_statx] = handle_inspection,
    [__NR_access] = handle_inspection,
    [__NR_faccessat] = handle_inspection,
    [__NR_faccessat2] = handle_inspection,
    [__NR_readlink] = handle_readlink,
    [__NR_readlinkat] = handle_readlink,
    [__NR_getdents] = handle_getdents,
    [__NR_getdents64] = handle_getdents,
};

call_family served_file_calls = {
    [__NR_read] = handle_read,     [__NR_pread64] = handle_read,   [__NR_readv] = handle_read,
    [__NR_preadv] = handle_read,   [__NR_preadv2] = handle_read,   [__NR_lseek] = handle_lseek,
    [__NR_write] = handle_write,   [__NR_pwrite64] = handle_write, [__NR_writev] = handle_write,
    [__NR_pwritev] = handle_write, [__NR_pwritev2] = handle_write,
};
