#include "bbcount/guest/touched.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/pages.h"
#include "support/lasting.h"
#include "support/memory.h"

/* A question starts small, as the first page is often the answer. */
#define FEWEST_PAGES 16
#define MOST_PAGES 65536

/* Of an entry in the page map. */
#define ENTRY_PRESENT (1UL << 63)
#define ENTRY_SWAPPED (1UL << 62)
#define ENTRY_OF_FILE (1UL << 61)

static LASTING int kept_map = -1;

static int open_map(void)
{
    return open("/proc/thread-self/pagemap", O_RDONLY | O_CLOEXEC);
}

/* Opened with privileges, it would show physical addresses to the code in a recording. */
int touched_keep_map(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct usual[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, usual) < 0)
        return -1;
    struct __user_cap_data_struct lowered[] = {usual[0], usual[1]};
    lowered[CAP_TO_INDEX(CAP_SYS_ADMIN)].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    if (syscall(SYS_capset, &header, lowered) < 0)
        return -1;
    kept_map = open_map();
    syscall(SYS_capset, &header, usual);
    return kept_map;
}

void touched_forget_map(void)
{
    if (kept_map >= 0)
        close(TAKE(kept_map, -1));
}

static bool is_swap_in_use(void)
{
    struct sysinfo system;
    return sysinfo(&system) < 0 || system.freeswap != system.totalswap;
}

/* Pages with any of the `excluding` bits do not count. */
static bool ask_page_map(uint64_t start, size_t count, uint64_t excluding,
                         unsigned char *is_touched)
{
    AUTO_CLOSE int opened = kept_map < 0 ? open_map() : -1;
    size_t size = count * sizeof(uint64_t);
    AUTO_FREE uint64_t *entries = reallocate(NULL, count, sizeof(uint64_t));
    off_t offset = (off_t)(start / PAGE_BYTES * sizeof(uint64_t));
    if (pread(MAX(kept_map, opened), entries, size, offset) != (ssize_t)size)
        return false;
    for (size_t index = 0; index < count; index++)
        is_touched[index] =
            entries[index] & (ENTRY_PRESENT | ENTRY_SWAPPED) && !(entries[index] & excluding);
    return true;
}

bool touched_by_stores(uint64_t start, size_t count, unsigned char *is_written)
{
    return ask_page_map(start, count, ENTRY_OF_FILE, is_written);
}

static bool ask_kernel(uint64_t start, size_t count, bool is_shared, unsigned char *is_touched)
{
    /* In this order, a page that mincore missed is still in swap. */
    if (mincore(guest_pointer(start), count * PAGE_BYTES, is_touched) == 0 && !is_swap_in_use())
        return true;
    if (!is_shared)
        return ask_page_map(start, count, 0, is_touched);
    /* A shared page leaves no trace in the page map when it is swapped out. */
    memset(is_touched, 1, count);
    return true;
}

/* Its index, or `count`. A search through terabytes spends its time here. */
static size_t first_touched(const unsigned char *is_touched, size_t count)
{
    size_t index = 0;
    while (index + PAGE_BYTES <= count && page_is_zero(is_touched + index))
        index += PAGE_BYTES;
    while (index < count && !(is_touched[index] & 1))
        index++;
    return index;
}

bool touched_skip(uint64_t *address, uint64_t end, bool is_shared)
{
    static unsigned char is_touched[MOST_PAGES];
    for (size_t most = FEWEST_PAGES; *address < end; most = MIN(2 * most, MOST_PAGES)) {
        uint64_t start = PAGE_DOWN(*address);
        size_t count = MIN(most, (PAGE_UP(end) - start) / PAGE_BYTES);
        if (!ask_kernel(start, count, is_shared, is_touched))
            return false;
        size_t untouched = first_touched(is_touched, count);
        if (untouched)
            *address = MIN(end, start + untouched * PAGE_BYTES);
        if (untouched < count)
            return true;
    }
    return true;
}

uint64_t touched_run_end(uint64_t page, uint64_t end, bool is_shared)
{
    unsigned char is_touched[HUGE_PAGE_BYTES / PAGE_BYTES];
    size_t count = MIN(sizeof(is_touched), (end - page) / PAGE_BYTES), length = 1;
    if (!count || !ask_kernel(page, count, is_shared, is_touched))
        return page + count * PAGE_BYTES;
    while (length < count && is_touched[length] & 1)
        length++;
    return page + length * PAGE_BYTES;
}
