#include "supervisor/cache_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <xxhash.h>

#include "support/array.h"
#include "support/clock.h"

#define MOST_BYTES (512UL << 20)
#define MOST_ENTRIES 4096
/* A larger one would, even compressed, leave room for nothing else. */
#define MOST_FILE_BYTES (3 * MOST_BYTES / 2)
/* A long recording makes room each time that it has added this part of either. */
#define PARTS_OF_A_LIMIT 8
/* Descriptors and room on the disk are for the recording first. */
#define FEWEST_DESCRIPTORS 256
#define LEAST_FREE_BYTES (256UL << 20)

#define LEAST_AGE (120 * SECOND)
/* An entry's time is that of its last use, to within this. */
#define USE_PRECISION (600 * SECOND)
#define STEP_BYTES (256UL << 10)

#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

/* It follows an entry's content. */
typedef uint64_t checksum;

static bool is_private(const struct stat *status)
{
    return status->st_uid == geteuid() && !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Over a network an entry may cost more than it saves, and vanish from under its mappings. */
static bool is_local(int fd)
{
    static const uint32_t kinds[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,     OVERLAYFS_SUPER_MAGIC,
                                     ZFS_MAGIC,        BCACHEFS_MAGIC};
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return false;
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        if ((uint32_t)system.f_type == kinds[index])
            return true;
    return false;
}

static bool is_trusted(int fd, struct stat *status)
{
    return fstat(fd, status) == 0 && (status->st_uid == 0 || status->st_uid == geteuid());
}

/* Goes through no folder or link of another user, such as the home that sudo has kept. */
static int enter(int parent, const char *name, bool may_make)
{
    int flags = O_PATH | O_CLOEXEC;
    AUTO_CLOSE int fd = openat(parent, name, flags | O_NOFOLLOW);
    if (fd < 0 && errno == ENOENT && may_make) {
        mkdirat(parent, name, S_IRWXU);
        fd = openat(parent, name, flags | O_NOFOLLOW);
    }
    struct stat status;
    if (!is_trusted(fd, &status))
        return -1;
    if (!S_ISLNK(status.st_mode))
        return TAKE(fd, -1);
    AUTO_CLOSE int target = openat(parent, name, flags);
    return is_trusted(target, &status) ? TAKE(target, -1) : -1;
}

/* Takes `from` over. */
static int walk(int from, const char *path, bool may_make)
{
    AUTO_FREE char *names = format_text("%s", path);
    char *rest = names;
    for (const char *name; from >= 0 && (name = strtok_r(rest, "/", &rest));) {
        AUTO_CLOSE int parent = from;
        from = enter(parent, name, may_make);
    }
    return from;
}

static int open_base(void)
{
    const char *base = getenv("XDG_CACHE_HOME") ?: "", *home = getenv("HOME") ?: "";
    if (*base != '/' && *home != '/')
        return -1;
    int root = open("/", O_PATH | O_CLOEXEC);
    return *base == '/' ? walk(root, base, true) : walk(walk(root, home, false), ".cache", true);
}

static bool is_private_folder(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && is_private(&status);
}

struct cache_folder *cache_folder_open(void)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    if (*(getenv("USAMPLE_FRESH") ?: "") || descriptors.rlim_cur < FEWEST_DESCRIPTORS)
        return NULL;
    AUTO_CLOSE int outer = walk(open_base(), "usample", true);
    AUTO_CLOSE int inner = is_private_folder(outer) ? enter(outer, "record", true) : -1;
    if (!is_private_folder(inner) || !is_local(inner))
        return NULL;
    struct cache_folder *folder = allocate(sizeof(*folder));
    folder->fd = TAKE(inner, -1);
    return folder;
}

struct listed {
    uint64_t used_at, size;
    char *name;
};

static int compare_latest_first(const void *a, const void *b)
{
    const struct listed *first = a, *second = b;
    return (first->used_at < second->used_at) - (first->used_at > second->used_at);
}

void cache_folder_make_room(struct cache_folder *folder)
{
    if (!folder || !atomic_exchange(&folder->added_entries, 0))
        return;
    folder->added_bytes = 0;
    AUTO_CLOSE int fd = openat(folder->fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        return;
    fd = -1;
    ARRAY(struct listed) entries = {0};
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fstatat(folder->fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            ARRAY_PUSH(&entries, (struct listed){microseconds_of(status.st_mtim), status.st_size,
                                                 format_text("%s", entry->d_name)});
    closedir(listing);
    if (entries.count)
        qsort(entries.items, entries.count, sizeof(*entries.items), compare_latest_first);
    uint64_t size = 0;
    ARRAY_FOR_EACH(entry, &entries) {
        size += entry->size;
        if (size > MOST_BYTES || entry - entries.items >= MOST_ENTRIES)
            cache_folder_remove(folder, entry->name);
        free(entry->name);
    }
    ARRAY_FREE(&entries);
}

static bool is_older_than(const struct stat *status, uint64_t age)
{
    return microseconds_of(status->st_mtim) + age < clock_now(CLOCK_REALTIME);
}

bool cache_folder_suits(const struct stat *status)
{
    return status->st_nlink > 0 && (size_t)status->st_size <= MOST_FILE_BYTES &&
           is_older_than(status, LEAST_AGE);
}

uint64_t cache_folder_hash_version(const struct stat *status, uint64_t seed)
{
    uint64_t version[] = {status->st_dev, status->st_ino, status->st_size,
                          microseconds_of(status->st_ctim)};
    return XXH3_64bits_withSeed(version, sizeof(version), seed);
}

static checksum checksum_of(checksum so_far, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += STEP_BYTES)
        so_far =
            XXH3_64bits_withSeed((const char *)bytes + done, MIN(size - done, STEP_BYTES), so_far);
    return so_far;
}

static checksum checksum_of_name(const char *name)
{
    return checksum_of(0, name, strlen(name));
}

static bool read_at(int fd, void *buffer, size_t size, size_t offset)
{
    return pread(fd, buffer, size, (off_t)offset) == (ssize_t)size;
}

static bool add_to_checksum(int fd, size_t size, checksum *sum)
{
    AUTO_FREE char *buffer = reallocate(NULL, STEP_BYTES, 1);
    for (size_t done = 0; done < size; done += STEP_BYTES) {
        size_t count = MIN(size - done, STEP_BYTES);
        if (!read_at(fd, buffer, count, done))
            return false;
        *sum = checksum_of(*sum, buffer, count);
    }
    return true;
}

static int open_entry(const struct cache_folder *folder, const char *name, size_t *size,
                      checksum *expected)
{
    AUTO_CLOSE int fd =
        openat(folder->fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !is_private(&status) ||
        (size_t)status.st_size <= sizeof(*expected) || (size_t)status.st_size > MOST_BYTES)
        return -1;
    if (is_older_than(&status, USE_PRECISION))
        futimens(fd, NULL);
    *size = status.st_size - sizeof(*expected);
    return read_at(fd, expected, sizeof(*expected), *size) ? TAKE(fd, -1) : -1;
}

int cache_folder_find(const struct cache_folder *folder, const char *name, uint64_t *checked)
{
    checksum expected = 0, sum = checksum_of_name(name);
    size_t size = 0;
    AUTO_CLOSE int fd = open_entry(folder, name, &size, &expected);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return -1;
    uint64_t version = cache_folder_hash_version(&status, expected);
    if (version != *checked && !(add_to_checksum(fd, size, &sum) && sum == expected))
        return -1;
    *checked = version;
    return TAKE(fd, -1);
}

size_t cache_folder_read(const struct cache_folder *folder, const char *name, void *buffer,
                         size_t capacity)
{
    checksum expected = 0;
    size_t size = 0;
    AUTO_CLOSE int fd = open_entry(folder, name, &size, &expected);
    bool is_read = fd >= 0 && size <= capacity && read_at(fd, buffer, size, 0);
    return is_read && checksum_of(checksum_of_name(name), buffer, size) == expected ? size : 0;
}

void cache_folder_remove(const struct cache_folder *folder, const char *name)
{
    unlinkat(folder->fd, name, 0);
}

struct cache_draft cache_draft_start(struct cache_folder *folder)
{
    struct cache_draft draft = {folder, .fd = -1};
    struct statfs system;
    uint64_t number;
    if (fstatfs(folder->fd, &system) < 0 || system.f_bavail * system.f_bsize < LEAST_FREE_BYTES ||
        getrandom(&number, sizeof(number), GRND_NONBLOCK) < 0)
        return draft;
    snprintf(draft.name, sizeof(draft.name), "%016" PRIx64 ".draft", number);
    draft.fd =
        openat(folder->fd, draft.name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return draft;
}

void cache_draft_drop(struct cache_draft *draft)
{
    if (draft->fd < 0)
        return;
    cache_folder_remove(draft->folder, draft->name);
    close(TAKE(draft->fd, -1));
}

static void publish(struct cache_draft *draft, const char *name, size_t size, checksum sum)
{
    struct cache_folder *folder = draft->folder;
    if (pwrite(draft->fd, &sum, sizeof(sum), (off_t)size) != sizeof(sum))
        return;
    /* ext4 would start to write a file out that is renamed over another. */
    cache_folder_remove(folder, name);
    if (renameat(folder->fd, draft->name, folder->fd, name) < 0)
        return;
    close(TAKE(draft->fd, -1));
    uint32_t entries = ++folder->added_entries;
    uint64_t bytes = atomic_fetch_add(&folder->added_bytes, size) + size;
    if (bytes > MOST_BYTES / PARTS_OF_A_LIMIT || entries > MOST_ENTRIES / PARTS_OF_A_LIMIT)
        cache_folder_make_room(folder);
}

void cache_draft_publish(struct cache_draft *draft, const char *name)
{
    struct stat status;
    checksum sum = checksum_of_name(name);
    if (fstat(draft->fd, &status) == 0 && add_to_checksum(draft->fd, status.st_size, &sum))
        publish(draft, name, status.st_size, sum);
}

void cache_folder_write(struct cache_folder *folder, const char *name, const void *bytes,
                        size_t size)
{
    AUTO_DRAFT struct cache_draft draft = cache_draft_start(folder);
    if (draft.fd >= 0 && write(draft.fd, bytes, size) == (ssize_t)size)
        publish(&draft, name, size, checksum_of(checksum_of_name(name), bytes, size));
}
