#include "supervisor/copies.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "bbcount/guest/layout.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25 /* Linux 6.1 */
#endif

#define MOST_BYTES (512UL << 20)
#define MOST_COPIES 64
/* Descriptors are for recording processes first. */
#define DESCRIPTORS_PER_COPY 64
#define LEAST_BYTES_FOR_A_THREAD (1UL << 20)
/* The kernel's limit on the name of a memfd. */
#define LONGEST_NAME 249

/* Huge pages halve the time that it takes to fill, map and free a copy. This is the one way to get
 * them that needs no setting of the system's, and it wants a page in each to begin with. */
static void make_huge_pages(int copy, uint64_t length)
{
    size_t size = length & -HUGE_PAGE_BYTES, room_size = size + HUGE_PAGE_BYTES;
    if (!size || ftruncate(copy, (off_t)size) < 0)
        return;
    for (size_t offset = 0; offset < size; offset += HUGE_PAGE_BYTES)
        if (pwrite(copy, "", 1, (off_t)offset) < 0)
            return;
    char *room = mmap(NULL, room_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return;
    char *aligned = room + -(uintptr_t)room % HUGE_PAGE_BYTES;
    if (mmap(aligned, size, PROT_READ, MAP_SHARED | MAP_FIXED, copy, 0) == aligned)
        madvise(aligned, size, MADV_COLLAPSE);
    munmap(room, room_size);
}

int copies_make(int file, uint64_t length)
{
    AUTO_FREE char *name = files_name(file);
    name[strnlen(name, LONGEST_NAME)] = '\0';
    AUTO_CLOSE int copy = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    make_huge_pages(copy, length);
    off_t offset = 0;
    ssize_t count = 1;
    while (copy >= 0 && count > 0 && (uint64_t)offset < length)
        count = sendfile(copy, file, &offset, length - offset);
    if (count < 0 || ftruncate(copy, offset) < 0 ||
        fcntl(copy, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        return -1;
    return TAKE(copy, -1);
}

static struct copy take_out(struct copies *copies, size_t index)
{
    struct copy *copy = &copies->kept.items[index], taken = *copy;
    memmove(copy, copy + 1, (--copies->kept.count - index) * sizeof(*copy));
    return taken;
}

static void drop_the_oldest(struct copies *copies)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t most = MIN(MOST_COPIES, limit.rlim_cur / DESCRIPTORS_PER_COPY);
    uint64_t size = 0;
    for (size_t index = copies->kept.count, newer = 0; index-- > 0; newer++) {
        size += copies->kept.items[index].length;
        if (newer >= most || (newer > 0 && size > MOST_BYTES))
            close(take_out(copies, index).fd);
    }
}

struct job {
    int file;
    struct copy copy;
};

static void *run_job(void *argument)
{
    struct job *job = argument;
    job->copy.fd = copies_make(job->file, job->copy.length);
    return NULL;
}

/* The process waits for the storing and the copying, so for a new program they run at once. */
static struct copy store(const struct copies *copies, struct files *files, uint32_t process,
                         int file, uint64_t length)
{
    struct stat status = {0};
    bool is_worth_a_thread = fstat(file, &status) == 0 && length >= LEAST_BYTES_FOR_A_THREAD;
    ARRAY_FOR_EACH(kept, &copies->kept)
        is_worth_a_thread &= kept->inode != status.st_ino;
    struct job job = {file, {.inode = status.st_ino, .length = length, .fd = -1}};
    pthread_t thread;
    bool has_thread = is_worth_a_thread && pthread_create(&thread, NULL, run_job, &job) == 0;
    job.copy.program = files_store(files, process, file, 0, length).id;
    if (has_thread)
        pthread_join(thread, NULL);
    return job.copy;
}

int copies_open(struct copies *copies, struct files *files, uint32_t process, uint32_t sandbox,
                int file, uint64_t length)
{
    struct copy copy = store(copies, files, process, file, length);
    copy.sandbox = sandbox;
    for (size_t index = 0; copy.fd < 0 && index < copies->kept.count; index++) {
        const struct copy *kept = &copies->kept.items[index];
        if (copy.program && kept->program == copy.program && kept->length == length &&
            (kept->sandbox == sandbox || kept->sandbox == 0))
            copy = take_out(copies, index);
    }
    if (copy.fd < 0)
        copy.fd = copies_make(file, length);
    if (copy.fd < 0)
        return -1;
    ARRAY_PUSH(&copies->kept, copy);
    int opened = dup(copy.fd);
    drop_the_oldest(copies);
    return opened;
}
