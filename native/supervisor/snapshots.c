#include "supervisor/snapshots.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define MOST_BYTES_IN_ALL (3 * SNAPSHOT_MOST_BYTES / 2)
#define MOST_SNAPSHOTS 128
/* Descriptors are for recording processes first. */
#define DESCRIPTORS_PER_SNAPSHOT 32

static struct snapshot take_out(struct snapshots *snapshots, struct snapshot *snapshot)
{
    struct snapshot taken = *snapshot;
    const struct snapshot *last = &snapshots->kept.items[--snapshots->kept.count];
    memmove(snapshot, snapshot + 1, (last - snapshot) * sizeof(*snapshot));
    return taken;
}

struct snapshot *snapshots_find(struct snapshots *snapshots, uint32_t program, uid_t user)
{
    ARRAY_FOR_EACH(snapshot, &snapshots->kept) {
        if (snapshot->program != program || snapshot->user != user)
            continue;
        struct snapshot found = take_out(snapshots, snapshot);
        ARRAY_PUSH(&snapshots->kept, found);
        return &snapshots->kept.items[snapshots->kept.count - 1];
    }
    return NULL;
}

static bool keeps_too_much(const struct snapshots *snapshots)
{
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    uint64_t size = 0;
    ARRAY_FOR_EACH(snapshot, &snapshots->kept)
        size += snapshot->size;
    return size > MOST_BYTES_IN_ALL ||
           snapshots->kept.count >
               MIN(MOST_SNAPSHOTS, descriptors.rlim_cur / DESCRIPTORS_PER_SNAPSHOT);
}

void snapshots_add(struct snapshots *snapshots, struct snapshot snapshot)
{
    const struct snapshot *old = snapshots_find(snapshots, snapshot.program, snapshot.user);
    struct stat status;
    /* A process that has changed its user since it began must not leave code for the former. */
    int seals = fcntl(snapshot.fd, F_GET_SEALS);
    if (fstat(snapshot.fd, &status) < 0 || status.st_uid != snapshot.user || seals < 0 ||
        !(seals & F_SEAL_WRITE) || (old && old->fragments >= snapshot.fragments)) {
        close_at_scope_end(&snapshot.fd);
        return;
    }
    if (old)
        close(snapshots->kept.items[--snapshots->kept.count].fd);
    snapshot.size = status.st_size;
    ARRAY_PUSH(&snapshots->kept, snapshot);
    while (keeps_too_much(snapshots))
        close(take_out(snapshots, snapshots->kept.items).fd);
}
