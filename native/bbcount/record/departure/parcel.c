#include "bbcount/record/departure/parcel.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/record/calls/kernel_maps.h"
#include "bbcount/record/core/adopted.h"
#include "bbcount/record/memory/vdso.h"
#include "bbcount/record/signals/signals.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/vdso/leaving.h"
#include "support/descriptor_limit.h"
#include "support/intervals.h"
#include "support/memory.h"

#define SPARE_CALLS 16

_Static_assert(offsetof(struct parcel, is_clear) == PARCEL_IS_CLEAR &&
                   offsetof(struct parcel, calls) == PARCEL_CALLS &&
                   offsetof(struct parcel, calls_end) == PARCEL_CALLS_END &&
                   sizeof(struct syscall) == PARCEL_CALL_BYTES,
               "as the vDSO has it");

static bool is_kernels_own(const char *name)
{
    if (strcmp(name, "[heap]") == 0 || strcmp(name, "[stack]") == 0)
        return is_adopted();
    return name[0] == '[' && strncmp(name, "[anon", strlen("[anon")) != 0;
}

/* Where there is no /proc. The vDSO's data lies below it, and is known by refusing this advice. */
static void keep_vdso(struct intervals *kept)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    uint64_t code = (uint64_t)header, start = code;
    while (header && !space_find(start - 1) && code - start < HUGE_PAGE_BYTES &&
           KERNEL(madvise, start - PAGE_BYTES, PAGE_BYTES, MADV_DOFORK) == -EINVAL)
        start -= PAGE_BYTES;
    if (start == code) {
        intervals_add(kept, 0, USER_SPACE_END);
        return;
    }
    intervals_add(kept, start,
                  PAGE_UP(code + header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)));
    intervals_add(kept, USER_SPACE_END - PAGE_BYTES, USER_SPACE_END); /* That of uprobes. */
}

static void keep_kernels_own(struct intervals *kept)
{
    LIFT_DESCRIPTOR_LIMIT();
    AUTO_CLOSE int fd = open("/proc/thread-self/maps", O_RDONLY | O_CLOEXEC);
    kernel_maps maps = kernel_maps_read(fd);
    if (!maps.count)
        keep_vdso(kept);
    ARRAY_FOR_EACH(listed, &maps)
        if (is_kernels_own(listed->name) && listed->start < USER_SPACE_END)
            intervals_add(kept, listed->start, listed->end);
    kernel_maps_free(&maps);
}

static void drop_earlier_parcel(struct intervals *kept)
{
    struct parcel earlier;
    uint64_t start = vdso_note();
    if (!guest_read(start, &earlier, sizeof(earlier)) || (uint64_t)earlier.itself != start ||
        !space_covers(start, start + earlier.size))
        return;
    FOR_EACH_THREAD(thread)
        if (thread->cpu.registers.rsp - start < earlier.size)
            return;
    intervals_remove(kept, start, start + earlier.size);
}

static void prepare_way_out(struct thread *thread, struct way_out *way)
{
    if (thread->cut.waits_at == thread->cpu.registers.rip)
        way->interrupting = signals_interrupting(thread, thread->cut.may_restart);
    signal_frame_make_native(thread, &way->frame);
    thread->way_out = way;
}

static struct parcel *map_parcel(size_t calls)
{
    size_t head = (sizeof(struct parcel) + calls * sizeof(struct syscall) + 63) & ~63UL;
    size_t size = PAGE_UP(head + threads_count() * sizeof(struct way_out));
    struct parcel *parcel =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (parcel == MAP_FAILED)
        return NULL;
    struct syscall *first = (struct syscall *)(parcel + 1);
    *parcel = (struct parcel){.awaited = threads_count() - 1,
                              .calls = first,
                              .calls_end = first,
                              .itself = parcel,
                              .size = size};
    struct way_out *way = (struct way_out *)((char *)parcel + head);
    FOR_EACH_THREAD(thread)
        prepare_way_out(thread, way++);
    return parcel;
}

struct parcel *parcel_pack(void)
{
    struct intervals kept = {0};
    FOR_EACH_MAPPING(mapping, 0, USER_SPACE_END)
        intervals_add(&kept, mapping->start, mapping->end);
    drop_earlier_parcel(&kept);
    keep_kernels_own(&kept);
    intervals_add(&kept, ENGINE_WINDOW_START, ENGINE_WINDOW_END);
    struct parcel *parcel = map_parcel(kept.count + SPARE_CALLS);
    if (parcel) {
        intervals_add(&kept, (uint64_t)parcel, (uint64_t)parcel + parcel->size);
        FOR_EACH_GAP(gap, &kept, 0, USER_SPACE_END)
            parcel_add_call(parcel, (struct syscall){SYS_munmap, {gap.start, gap.end - gap.start}});
    }
    intervals_remove(&kept, 0, USER_SPACE_END);
    return parcel;
}

void parcel_discard(struct parcel *parcel)
{
    munmap(parcel, parcel->size);
}

void parcel_add_call(struct parcel *parcel, struct syscall call)
{
    *parcel->calls_end++ = call;
}
