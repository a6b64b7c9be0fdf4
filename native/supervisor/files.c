#include "supervisor/files.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <x86intrin.h>

#include "supervisor/kept_pieces.h"
#include "support/clock.h"
#include "support/descriptor_path.h"

/* A file can change again without a new ctime within one step of its file system's clock. */
#define FINE_CLOCK_STEP (20 * MILLISECOND)
#define COARSE_CLOCK_STEP (2 * SECOND)
/* Stores through a mapping set the ctime only when they dirty a clean page, and the kernel cleans
 * pages within about half a minute. */
#define WRITEBACK_TIME (120 * SECOND)

#define JVM_ARCHIVE_MAGIC 0xf00baba2
#define JVM_DYNAMIC_ARCHIVE_MAGIC 0xf00baba8
#define JITDUMP_MAGIC 0x4a695444
#define JITDUMP_FLAGS_OFFSET 32
#define JITDUMP_USES_COUNTER 1
#define JITDUMP_MOST_BYTES (1L << 30)

struct version {
    uint64_t device, inode, size, changed_at, offset, length;
};

char *files_name(int fd)
{
    return descriptor_path(fd) ?: format_text("a file");
}

/* Such a file is never written back, so stores through a mapping may never show in its times. */
static bool is_in_memory(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) < 0 || system.f_type == TMPFS_MAGIC ||
           system.f_type == RAMFS_MAGIC || system.f_type == HUGETLBFS_MAGIC;
}

/* Whether every change from now on will show in the file's ctime. */
static bool has_settled(const struct files *files, int fd, const struct stat *status, bool is_elf)
{
    uint64_t wait = status->st_ctim.tv_nsec ? FINE_CLOCK_STEP : COARSE_CLOCK_STEP;
    if (!is_elf && is_in_memory(fd))
        return false;
    if (!is_elf)
        wait = WRITEBACK_TIME;
    return microseconds_of(status->st_ctim) + wait < clock_now(CLOCK_REALTIME) &&
           !map_get(&files->mapped_for_writing, status->st_ino);
}

static uint32_t *known_blob(struct files *files, const struct stat *status, uint64_t offset,
                            uint64_t length)
{
    struct version version = {
        status->st_dev, status->st_ino, status->st_size, microseconds_of(status->st_ctim),
        offset,         length,
    };
    uint32_t number;
    if (numbering_add(&files->versions, &version, sizeof(version), &number))
        ARRAY_PUSH(&files->blobs, 0);
    return &files->blobs.items[number - 1];
}

static uint32_t copy(struct files *files, uint32_t process, int fd, uint64_t offset,
                     uint64_t length, bool is_elf)
{
    uint32_t blob;
    struct log_writer *writer = files->notes->writer;
    struct error *error =
        is_elf && files->pieces.owner && kept_pieces_suit(fd)
            ? log_writer_add_cached_blob(writer, fd, length, &files->pieces, &blob)
            : log_writer_add_blob(writer, fd, offset, length, is_elf, &blob);
    if (error) {
        AUTO_FREE char *name = files_name(fd);
        notes_warn(files->notes, process, "%s is missing from the recording: %s", name,
                   error->message);
        error_free(error);
    }
    return blob;
}

static void check_unchanged(struct files *files, uint32_t process, int fd,
                            const struct stat *before)
{
    struct stat after;
    if (fstat(fd, &after) < 0 || microseconds_of(after.st_mtim) == microseconds_of(before->st_mtim))
        return;
    AUTO_FREE char *name = files_name(fd);
    notes_warn(files->notes, process, "%s changed while it was being mapped", name);
}

static uint32_t magic_of(int fd)
{
    uint32_t magic;
    return pread(fd, &magic, sizeof(magic), 0) == sizeof(magic) ? magic : 0;
}

/* The names of Java's methods are in the JVM's archives of classes, where it does not read them.
 * Huge pages cannot be watched in parts. */
static bool is_needed_whole(int fd, uint32_t magic)
{
    struct statfs system;
    return magic == JVM_ARCHIVE_MAGIC || magic == JVM_DYNAMIC_ARCHIVE_MAGIC ||
           (fstatfs(fd, &system) == 0 && system.f_type == HUGETLBFS_MAGIC);
}

/* A lease for writing is refused while the file has any description but that one. It changes whom
 * the description signals, so it is tried only where the guest has chosen nothing. */
static int try_sole_use(int fd)
{
    if (fcntl(fd, F_GETOWN) != 0 || fcntl(fd, F_GETSIG) != 0 || fcntl(fd, F_GETFL) & O_ASYNC)
        return EAGAIN;
    int refusal = fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0 ? errno : 0;
    if (!refusal)
        fcntl(fd, F_SETLEASE, F_UNLCK);
    fcntl(fd, F_SETSIG, 0);
    return refusal;
}

/* The kernel refuses a lease for reading while anybody has the file open for writing, or mapped so.
 * It is taken on a description of the supervisor's own, and ends with that. Should a writer come in
 * that moment, the signal is one that is ignored. */
static int try_no_writers(const char *link)
{
    AUTO_CLOSE int own = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fcntl(own, F_SETSIG, SIGURG) < 0 || fcntl(own, F_SETLEASE, F_RDLCK) < 0 ? errno : 0;
}

/* Whether a file may be open for writing, other than by that description. */
static bool has_writer(int fd, const struct stat *status)
{
    /* The guest's own lease keeps writers out, and opening the file could break it. */
    if (fcntl(fd, F_GETLEASE) != F_UNLCK)
        return false;
    AUTO_FREE char *link = format_text("/proc/self/fd/%d", fd);
    bool is_writable = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR;
    int refusal = try_no_writers(link);
    /* The guest's own description counts as a writer, unless it is from memfd_create. */
    if (refusal == EAGAIN && is_writable)
        refusal = try_sole_use(fd);
    if (!refusal || refusal == EAGAIN)
        return refusal == EAGAIN;
    /* Only its owner gets a lease, and not on every file system. That leaves the signs of sharing:
     * a recent change, or another user's file that this one may write. */
    int64_t age = (int64_t)(clock_now(CLOCK_REALTIME) - microseconds_of(status->st_mtim));
    return llabs(age) < (int64_t)WRITEBACK_TIME ||
           (refusal == EACCES && (is_writable || access(link, W_OK) == 0));
}

static struct feed_blob store(struct files *files, uint32_t process, int fd, uint64_t offset,
                              uint64_t length)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return (struct feed_blob){0};
    uint32_t magic = magic_of(fd);
    struct feed_blob blob = {.is_elf = memcmp(&magic, ELFMAG, SELFMAG) == 0};
    if (!blob.is_elf && !is_needed_whole(fd, magic))
        return (struct feed_blob){.is_lazy = true, .has_writer = has_writer(fd, &status)};
    uint64_t size = status.st_size;
    if (blob.is_elf) {
        blob.offset = TAKE(offset, 0);
        length = size;
    }
    if (offset >= size)
        return blob;
    length = MIN(length, size - offset);

    uint32_t unkept = 0, *id = &unkept;
    if (has_settled(files, fd, &status, blob.is_elf))
        id = known_blob(files, &status, offset, length);
    if (!*id) {
        *id = copy(files, process, fd, offset, length, blob.is_elf);
        check_unchanged(files, process, fd, &status);
    }
    blob.id = *id;
    return blob;
}

/* A JIT maps its dump once, so that perf learns of it, and then goes on writing. Even the
 * header may come later. */
void files_keep_if_jitdump(struct files *files, uint32_t process, int fd)
{
    AUTO_FREE char *name = files_name(fd);
    if (fnmatch("jit-[0-9]*.dump*", basename(name), 0) == 0 &&
        !map_get(&files->jitdumps, process)) {
        int kept = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (kept >= 0)
            map_put(&files->jitdumps, process, kept + 1);
    }
}

struct feed_blob files_store(struct files *files, uint32_t process, int fd, uint64_t offset,
                             uint64_t length)
{
    if (process)
        files_keep_if_jitdump(files, process, fd);
    /* O_DIRECT allows only aligned reads, and its flag is the guest's to keep. */
    if (!(fcntl(fd, F_GETFL) & O_DIRECT))
        return store(files, process, fd, offset, length);
    AUTO_FREE char *link = format_text("/proc/self/fd/%d", fd);
    AUTO_CLOSE int plain = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return store(files, process, plain < 0 ? fd : plain, offset, length);
}

void files_distrust(struct files *files, int fd)
{
    struct stat status;
    if (fstat(fd, &status) == 0)
        map_put(&files->mapped_for_writing, status.st_ino, true);
}

static int find_kept(const struct map *kept, uint32_t process)
{
    return (int)map_get(kept, process) - 1;
}

static void close_kept(struct map *kept, uint32_t process)
{
    if (find_kept(kept, process) >= 0)
        close(find_kept(kept, process));
    map_remove(kept, process);
}

void files_forget(struct files *files, uint32_t process)
{
    close_kept(&files->perf_maps, process);
    close_kept(&files->jitdumps, process);
}

void files_keep_perf_map(struct files *files, uint32_t process, int fd)
{
    AUTO_FREE char *name = files_name(fd); /* Another one, if a link led there. */
    struct stat status;
    if (map_get(&files->perf_maps, process) || fnmatch("perf-[0-9]*.map", basename(name), 0) != 0 ||
        fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    int kept = descriptor_reopen(fd);
    if (kept >= 0)
        map_put(&files->perf_maps, process, kept + 1);
}

/* Gives -1, or a descriptor that the caller closes if it is `*opened`. */
static int find_perf_map(const struct files *files, const struct log_process *process, uid_t user,
                         uint64_t since, int *opened, struct stat *status)
{
    /* Anyone can put anything there, and an earlier process may have had the same pid. */
    AUTO_FREE char *path = format_text("/tmp/perf-%d.map", process->pid);
    int fd = find_kept(&files->perf_maps, process->id);
    if (fd < 0)
        fd = *opened = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, status) < 0 || !S_ISREG(status->st_mode) || status->st_uid != user ||
        status->st_nlink > 1 || microseconds_of(status->st_mtim) < since)
        return -1;
    return fd;
}

uint32_t files_store_perf_map(struct files *files, const struct log_process *process, uid_t user,
                              uint64_t since)
{
    AUTO_CLOSE int opened = -1;
    struct stat status;
    int fd = find_perf_map(files, process, user, since, &opened, &status);
    return fd < 0 ? 0 : copy(files, process->id, fd, 0, status.st_size, false);
}

size_t files_describe_listings(const struct files *files, const struct log_process *process,
                               uid_t user, uint64_t since, struct record *out)
{
    AUTO_CLOSE int opened = -1;
    struct stat status;
    size_t count = 0;
    if (find_perf_map(files, process, user, since, &opened, &status) >= 0)
        out[count++] = (struct record){RECORD_LISTING, .listing = {0, false, true, status.st_size}};
    uint64_t flags;
    if (pread(find_kept(&files->jitdumps, process->id), &flags, sizeof(flags),
              JITDUMP_FLAGS_OFFSET) == sizeof(flags)) {
        uint64_t now = flags & JITDUMP_USES_COUNTER ? __rdtsc() : clock_now(CLOCK_MONOTONIC) * 1000;
        out[count++] = (struct record){RECORD_LISTING, .listing = {0, true, true, now}};
    }
    return count;
}

uint32_t files_store_jitdump(struct files *files, uint32_t process)
{
    int fd = find_kept(&files->jitdumps, process);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        magic_of(fd) != JITDUMP_MAGIC)
        return 0;
    if (status.st_size > JITDUMP_MOST_BYTES) {
        AUTO_FREE char *name = files_name(fd);
        notes_warn(files->notes, process,
                   "only the first %ld GB of %s is stored, so later generated code has no names",
                   JITDUMP_MOST_BYTES >> 30, name);
    }
    return copy(files, process, fd, 0, MIN(status.st_size, JITDUMP_MOST_BYTES), false);
}
