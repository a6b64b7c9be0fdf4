#include "bbcount/guest/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/guest/absent.h"
#include "bbcount/guest/layout.h"
#include "bbcount/guest/shadow.h"
#include "bbcount/guest/space.h"

#define USUAL_STRING_BYTES 128

static void (*change_observer)(uint64_t start, uint64_t end);

void guest_observe_changes(void (*observer)(uint64_t start, uint64_t end))
{
    change_observer = observer;
}

void guest_will_change(uint64_t address, uint64_t length)
{
    if (change_observer && length && address < USER_SPACE_END)
        change_observer(address, address + MIN(length, USER_SPACE_END - address));
}

bool guest_recover(uint64_t *pc)
{
    if (*pc < (uint64_t)guest_copy || *pc >= (uint64_t)guest_copy_failed)
        return false;
    bool holds_vector = *pc == (uint64_t)guest_vector_store;
    *pc = (uint64_t)(holds_vector ? guest_vector_store_failed : guest_copy_failed);
    return true;
}

int host_protection(int guest_protection)
{
    return guest_protection & PROT_EXEC ? guest_protection | PROT_READ : guest_protection;
}

/* The engine's own memory must be as absent to the guest as it is in a native run. */
bool guest_reach(uint64_t address, size_t size)
{
    if (size > UINT64_MAX - address)
        return false;
    for (uint64_t end = address + size; address < end;) {
        const struct mapping *mapping = space_find(address);
        if (!mapping)
            return false;
        if (mapping->flags & MAPPING_LAZY && !absent_reach(address, MIN(end, mapping->end)))
            return false;
        address = mapping->end;
    }
    return true;
}

bool guest_read_known(uint64_t address, void *buffer, size_t size)
{
    const struct mapping *mapping = space_find(address);
    if (mapping && size <= mapping->end - address && !mapping->shadow &&
        !(mapping->flags & MAPPING_LAZY))
        return size == sizeof(uint64_t) ? guest_move(buffer, guest_pointer(address), size)
                                        : guest_copy(buffer, guest_pointer(address), size);
    if (!guest_reach(address, size))
        return false;
    return shadow_overlaps(address, size) ? shadow_read_across(address, buffer, size)
                                          : guest_copy(buffer, guest_pointer(address), size);
}

bool guest_read(uint64_t address, void *buffer, size_t size)
{
    return (!shadows_are_used() || shadow_refresh(address, size)) &&
           guest_read_known(address, buffer, size);
}

bool guest_write(uint64_t address, const void *data, size_t size)
{
    if (!guest_reach(address, size))
        return false;
    guest_will_change(address, size);
    return shadow_overlaps(address, size) ? shadow_write_across(address, data, size)
                                          : guest_copy(guest_pointer(address), data, size);
}

/* Copies between the guest at `address` and the engine, one of which is `to` and the other `from`,
 * lending each page the protection that it lacks. */
static bool copy_forced(uint64_t address, char *to, const char *from, size_t size, int needed)
{
    if (!guest_reach(address, size))
        return false;
    for (size_t done = 0; done < size;) {
        const struct mapping *mapping = space_find(address + done);
        size_t length = MIN(size - done, mapping->end - (address + done));
        if (mapping->shadow) {
            if (needed != PROT_READ)
                shadow_meet_ends(mapping, address + done, address + done + length);
            if (needed == PROT_READ)
                memcpy(to + done, shadow_pointer(mapping, address + done), length);
            else if (!shadow_store(mapping, address + done, from + done, length))
                return false;
            done += length;
            continue;
        }
        uint64_t start = PAGE_DOWN(address + done);
        size_t span = PAGE_UP(address + done + length) - start;
        int protection = host_protection(mapping->protection);
        bool lend = needed == PROT_READ ? protection == PROT_NONE : !(protection & needed);
        if (lend && mprotect(guest_pointer(start), span, protection | needed) != 0)
            return false;
        bool copied = guest_copy(to + done, from + done, length);
        if (lend)
            mprotect(guest_pointer(start), span, protection);
        if (!copied)
            return false;
        done += length;
    }
    return true;
}

bool guest_peek(uint64_t address, void *buffer, size_t size)
{
    return copy_forced(address, buffer, guest_pointer(address), size, PROT_READ);
}

bool guest_poke(uint64_t address, const void *data, size_t size)
{
    guest_will_change(address, size);
    return copy_forced(address, guest_pointer(address), data, size, PROT_WRITE);
}

long guest_read_string(uint64_t address, char *buffer, size_t capacity)
{
    for (size_t done = 0; done < capacity;) {
        size_t piece = MIN(capacity - done, PAGE_BYTES - (address + done) % PAGE_BYTES);
        piece = MIN(piece, done + USUAL_STRING_BYTES);
        if (!guest_read(address + done, buffer + done, piece))
            return -EFAULT;
        const char *end = memchr(buffer + done, '\0', piece);
        if (end)
            return end - buffer;
        done += piece;
    }
    return -ENAMETOOLONG;
}
