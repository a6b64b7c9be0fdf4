#include "supervisor/sharing.h"

#include <dirent.h>
#include <errno.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "supervisor/files.h"
#include "supervisor/procfs.h"
#include "support/clock.h"

/* A file that has been left alone for this long, as locale data has, is taken to have no writer. */
#define QUIET_TIME (600 * SECOND)
#define RESCAN_INTERVAL (200 * MILLISECOND)
/* The pause after a scan, as a multiple of its duration: before a new file is looked for, and
 * before the known ones are looked for again. */
#define PAUSE_FOR_NEW 10
#define PAUSE_FOR_KNOWN 100

struct shared_file {
    uint32_t process;
    pid_t pid;
    dev_t device;
    ino_t inode;
    char *name;
    bool writable;
    bool is_watched; /* For outsiders. */
    int watch;       /* In `changes`, if above 0. */
    bool was_changed, has_own_writes, was_reported;
};

/* Overlay and btrfs show another device in the maps than in stat. */
static bool is_mapping_of(const struct shared_mapping *mapping, const struct shared_file *file)
{
    return mapping->inode == file->inode &&
           (mapping->device == file->device || strcmp(mapping->name, file->name) == 0);
}

/* Nobody reports munmap, so this asks the kernel. In doubt, it is. */
static bool is_still_mapped(const struct shared_file *file)
{
    AUTO_MAPS struct maps maps;
    if (!maps_open(file->pid, &maps))
        return errno != ENOENT && errno != ESRCH;
    for (struct shared_mapping mapping; maps_next_shared(&maps, &mapping);) {
        if (is_mapping_of(&mapping, file))
            return true;
    }
    return false;
}

static void warn(struct sharing *sharing, struct shared_file *file, const char *other)
{
    file->was_reported = true;
    notes_warn(sharing->notes, file->process,
               "%s is shared memory that %s also maps; what one process writes there is not "
               "recorded for the other, so the replay may diverge",
               file->name, other);
}

void sharing_start(struct sharing *sharing, struct notes *notes)
{
    *sharing = (struct sharing){.notes = notes, .changes = inotify_init1(IN_NONBLOCK | IN_CLOEXEC)};
}

void sharing_read_changes(struct sharing *sharing)
{
    struct inotify_event event;
    while (read(sharing->changes, &event, sizeof(event)) > 0) {
        ARRAY_FOR_EACH(file, &sharing->files) {
            if (file->watch != event.wd || file->watch <= 0)
                continue;
            file->watch = 0;
            if (event.mask & IN_MODIFY && !file->has_own_writes && !file->was_changed)
                file->was_changed = is_still_mapped(file);
        }
    }
}

void sharing_add_own_write(struct sharing *sharing, uint32_t process, uint64_t device,
                           uint64_t inode)
{
    ARRAY_FOR_EACH(file, &sharing->files)
        file->has_own_writes |=
            file->process == process && file->device == device && file->inode == inode;
}

/* The watch lasts until the first change, so a file that is written often costs nothing. */
static void watch(struct sharing *sharing, struct shared_file *file, int fd)
{
    sharing->has_unseen |= !file->is_watched;
    file->is_watched = true;
    AUTO_FREE char *link = format_text("/proc/self/fd/%d", fd);
    file->watch = inotify_add_watch(sharing->changes, link, IN_MODIFY | IN_ONESHOT);
}

void sharing_begin_process(struct sharing *sharing, const struct log_process *process)
{
    map_put(&sharing->recorded_pids, process->pid, process->id);
}

/* The user has only so many watches, and processes that map one file share one. */
static void release_watch(struct sharing *sharing, int watch)
{
    ARRAY_FOR_EACH(file, &sharing->files) {
        if (file->watch == watch)
            return;
    }
    inotify_rm_watch(sharing->changes, watch);
}

void sharing_end_process(struct sharing *sharing, const struct log_process *process)
{
    if (map_get(&sharing->recorded_pids, process->pid) == process->id)
        map_remove(&sharing->recorded_pids, process->pid);
    for (size_t index = sharing->files.count; index-- > 0;) {
        struct shared_file file = sharing->files.items[index];
        if (file.process != process->id)
            continue;
        sharing->files.items[index] = sharing->files.items[--sharing->files.count];
        /* Only now is it certain that no word of its own write is still on the way. */
        if (file.was_changed && !file.has_own_writes && !file.was_reported)
            notes_warn(sharing->notes, file.process,
                       "another process wrote to %s while it was mapped; that is not recorded, so "
                       "the replay may diverge",
                       file.name);
        if (file.watch > 0)
            release_watch(sharing, file.watch);
        free(file.name);
    }
}

static bool is_same_file(const struct shared_file *file, const struct stat *status)
{
    return file->inode == status->st_ino && file->device == status->st_dev;
}

static struct shared_file *entry_for(struct sharing *sharing, const struct log_process *process,
                                     int fd, const struct stat *status)
{
    ARRAY_FOR_EACH(file, &sharing->files) {
        if (file->process == process->id && is_same_file(file, status))
            return file;
    }
    ARRAY_PUSH(&sharing->files, (struct shared_file){process->id, process->pid, status->st_dev,
                                                     status->st_ino, .name = files_name(fd)});
    return &sharing->files.items[sharing->files.count - 1];
}

void sharing_add(struct sharing *sharing, const struct log_process *process, int fd, bool writable)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return;
    /* What happened before this mapping does not concern it. */
    sharing_read_changes(sharing);
    struct shared_file *file = entry_for(sharing, process, fd, &status);
    file->writable |= writable;
    ARRAY_FOR_EACH(other, &sharing->files) {
        if (other->pid != file->pid && is_same_file(other, &status) &&
            (other->writable || file->writable) && is_still_mapped(other)) {
            warn(sharing, file, "another recorded process");
            warn(sharing, other, "another recorded process");
            break;
        }
    }
    bool is_quiet = microseconds_of(status.st_ctim) + QUIET_TIME < clock_now(CLOCK_REALTIME);
    if (writable || !is_quiet || files_is_in_memory(fd))
        watch(sharing, file, fd);
}

/* A child shows its parent's mappings from before it has announced itself, or until it execs. */
static bool is_recorded(const struct sharing *sharing, pid_t pid)
{
    struct process_status status;
    return map_get(&sharing->recorded_pids, pid) || !process_status_read(pid, &status) ||
           map_get(&sharing->recorded_pids, status.parent);
}

static void scan_process(struct sharing *sharing, pid_t pid)
{
    AUTO_MAPS struct maps maps;
    if (!maps_open(pid, &maps))
        return;
    for (struct shared_mapping mapping; maps_next_shared(&maps, &mapping);) {
        ARRAY_FOR_EACH(file, &sharing->files) {
            if (!file->is_watched || !is_mapping_of(&mapping, file) ||
                !(mapping.writable || file->writable) || is_recorded(sharing, pid))
                continue;
            file->is_watched = false;
            AUTO_FREE char *other = format_text("pid %d, outside the recording,", pid);
            if (sharing->has_unseen || is_still_mapped(file))
                warn(sharing, file, other);
        }
    }
}

static bool scan_is_due(const struct sharing *sharing, uint64_t now)
{
    uint64_t pause = now - sharing->last_scan;
    if (sharing->has_unseen)
        return pause >= PAUSE_FOR_NEW * sharing->last_scan_duration;
    if (pause < RESCAN_INTERVAL || pause < PAUSE_FOR_KNOWN * sharing->last_scan_duration)
        return false;
    ARRAY_FOR_EACH(file, &sharing->files) {
        if (file->is_watched)
            return true;
    }
    return false;
}

void sharing_scan(struct sharing *sharing)
{
    uint64_t start = clock_now(CLOCK_MONOTONIC);
    DIR *processes = scan_is_due(sharing, start) ? opendir("/proc") : NULL;
    if (!processes)
        return;
    for (const struct dirent *entry; (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid() && !map_get(&sharing->recorded_pids, pid))
            scan_process(sharing, pid);
    }
    closedir(processes);
    sharing->has_unseen = false;
    sharing->last_scan = clock_now(CLOCK_MONOTONIC);
    sharing->last_scan_duration = sharing->last_scan - start;
}
