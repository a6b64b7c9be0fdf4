#include "server/renewal.h"

#include <malloc.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "analyses/analysis.h"
#include "bbcount/guest/layout.h"
#include "support/lasting.h"
#include "support/memory.h"

/* What the other variables pointed to is not freed, so a replay serves only until it has grown. */
#define MOST_GROWTH_BYTES (32UL << 20)
#define MOST_HEAP_BYTES (256UL << 20)

/* From the linker. */
extern char data_start[], zeroed_start[] __asm__("__bss_start"), end[];
extern char lasting_start[] __asm__("__start_lasting"), lasting_end[] __asm__("__stop_lasting");

static LASTING struct {
    char *first_data;
    size_t first_heap_bytes;
} renewal;

__attribute__((constructor)) static void keep_first_data(void)
{
    size_t size = zeroed_start - data_start;
    renewal.first_data = memcpy(allocate(size), data_start, size);
}

static bool has_grown(void)
{
    struct mallinfo2 heap = mallinfo2();
    size_t bytes = heap.uordblks + heap.hblkhd;
    renewal.first_heap_bytes = renewal.first_heap_bytes ?: bytes;
    return bytes > MOST_HEAP_BYTES || bytes > 2 * renewal.first_heap_bytes + MOST_GROWTH_BYTES;
}

bool renewal_prepare(void)
{
    return !replay_has_failed() && !has_grown() && analysis_prepare_renewal();
}

static void restore_data(char *from, char *to)
{
    from = MAX(from, &data_start[0]);
    to = MIN(to, &zeroed_start[0]);
    if (from < to)
        memcpy(from, renewal.first_data + (from - data_start), to - from);
}

/* Most of these pages have never been touched. */
static void clear_zeroed_data(void)
{
    char *first_page = (char *)PAGE_UP((uint64_t)zeroed_start);
    memset(zeroed_start, 0, first_page - zeroed_start);
    int result = madvise(first_page, end - first_page, MADV_DONTNEED);
    ASSERT(result == 0);
}

void renewal_complete(void)
{
    replay_end_process();
    restore_data(data_start, lasting_start);
    restore_data(lasting_end, zeroed_start);
    clear_zeroed_data();
    __builtin_cpu_init(); /* The only other constructor. */
    replay_prepare_process();
}
