#include "stacks/python/peek.h"

#include <sys/mman.h>

#include "bbcount/guest/space.h"
#include "support/memory.h"

struct peeked_range peeked_ranges[PEEK_REMEMBERED];

void peek_begin(void)
{
    static uint64_t generation;
    uint64_t now = space_generation();
    if (TAKE(generation, now) == now)
        return;
    for (size_t index = 0; index < PEEK_REMEMBERED; index++)
        peeked_ranges[index].size = 0;
}

const void *peek_slowly(uint64_t address, uint64_t size)
{
    if (size > UINT64_MAX - address)
        return NULL;
    uint64_t end = address;
    do {
        const struct mapping *mapping = space_find(end);
        if (!mapping || !(mapping->protection & PROT_READ))
            return NULL;
        *peeked_range_for(end) =
            (struct peeked_range){mapping->start, mapping->end - mapping->start};
        end = mapping->end;
    } while (end < address + size);
    return guest_pointer(address);
}
