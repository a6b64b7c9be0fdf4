/* Seeded random calls on an arena give the same results, faults and bytes as natively. */
#include "memory.h"

enum {
    ARENA_PAGES = 48,
    FILE_PAGES = 12,
    STEPS = 3000
};

static char *arena;
static int private_file, shared_file;

static size_t below(size_t limit)
{
    return random() % limit;
}

/* Leaves room for the longest range after it. */
static char *some_page(void)
{
    return arena + below(ARENA_PAGES - 8) * PAGE;
}

static int some_protection(void)
{
    return below(4) ? READ_WRITE : below(2) ? PROT_READ : PROT_NONE;
}

static bool map_something(char *page, size_t length)
{
    const int flags[] = {ANONYMOUS, MAP_SHARED | MAP_ANONYMOUS, MAP_PRIVATE, MAP_SHARED};
    const int files[] = {-1, -1, private_file, shared_file};
    size_t kind = below(4);
    off_t offset = kind < 2 ? 0 : below(FILE_PAGES) * PAGE;
    return mmap(page, length, some_protection(), flags[kind] | MAP_FIXED, files[kind], offset) ==
           page;
}

/* One page at a time, as whether neighbours have merged is the kernel's own affair. */
static bool remap_something(char *page, size_t length)
{
    char *destination = some_page();
    if (!is_mapped(page) || munmap(destination, length) != 0)
        return false;
    size_t old_length = below(4) ? PAGE : 0;
    return mremap(page, old_length, length, MREMAP_MAYMOVE | MREMAP_FIXED, destination) !=
           MAP_FAILED;
}

static bool change_file(void)
{
    int fd = below(2) ? private_file : shared_file;
    off_t offset = below(FILE_PAGES * PAGE);
    char bytes[2 * PAGE];
    memset(bytes, (int)below(256), sizeof bytes);
    if (below(4) == 0)
        return ftruncate(fd, offset) == 0;
    return pwrite(fd, bytes, below(sizeof bytes), offset) >= 0;
}

static bool change_something(void)
{
    char *page = some_page();
    size_t length = (1 + below(4)) * PAGE;
    switch (below(10)) {
    case 0:
    case 1:
        return map_something(page, length);
    case 2:
        return munmap(page, PAGE) == 0;
    case 3:
        return mprotect(page, length, some_protection()) == 0;
    case 4:
        return madvise(page, length, MADV_DONTNEED) == 0;
    case 5:
        return remap_something(page, length);
    case 6:
        return change_file();
    default:
        if (fault_of(page, PROT_WRITE))
            return false;
        store(page + below(2) * (PAGE - 1), (char)below(256));
        return true;
    }
}

static uint64_t look_at(char *page)
{
    int fault = fault_of(page, PROT_READ);
    return fault ? fault : (uint8_t)page[0] << 16 | (uint8_t)page[PAGE - 1] << 8;
}

int main(int argc, char **argv)
{
    srandom(argc > 1 ? atoi(argv[1]) : 1);
    arena = map((void *)0x200000000, ARENA_PAGES * PAGE, READ_WRITE, ANONYMOUS, -1, 0);
    private_file = memfd_create("private", 0);
    shared_file = memfd_create("shared", 0);
    uint64_t digest = 0;
    for (int step = 1; step <= STEPS; step++) {
        digest = digest * 31 + change_something();
        for (int i = 0; i < 4; i++)
            digest = digest * 31 + look_at(some_page());
        if (step % 50 == 0)
            SAY("%d: %lx\n", step, digest);
    }
}
