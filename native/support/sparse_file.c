#include "support/sparse_file.h"

#include <sys/mman.h>
#include <sys/resource.h>

#include "support/error.h"
#include "support/memory.h"

struct sparse_file sparse_file_new(const char *name, uint64_t size, size_t head_size)
{
    const struct sparse_file none = {.fd = -1};
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || limit.rlim_cur < size)
        return none;
    AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, (off_t)size) < 0)
        return none;
    void *head =
        mmap(NULL, head_size, PROT_READ, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return head == MAP_FAILED ? none : (struct sparse_file){TAKE(fd, -1), head, head_size};
}

void sparse_file_close(struct sparse_file *file)
{
    if (!file->head)
        return;
    munmap(TAKE(file->head, NULL), file->head_size);
    close(TAKE(file->fd, -1));
}

static void protect_head(const struct sparse_file *file, int protection)
{
    int result = mprotect(file->head, file->head_size, protection);
    ASSERT(result == 0);
}

const struct sparse_file *sparse_file_unlock(const struct sparse_file *file)
{
    protect_head(file, PROT_READ | PROT_WRITE);
    return file;
}

void sparse_file_lock(const struct sparse_file *const *file)
{
    protect_head(*file, PROT_READ);
}
