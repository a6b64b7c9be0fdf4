#include "bbcount/replay/mappings.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/pages.h"
#include "bbcount/replay/aliases.h"
#include "bbcount/replay/copied_code.h"
#include "bbcount/replay/kept_code.h"
#include "bbcount/replay/lazy_pages.h"
#include "bbcount/replay/stack_room.h"
#include "bbcount/translate/hooks.h"
#include "replaylog/unpacked.h"
#include "support/memory.h"

#define COPY_BYTES (256UL << 10)

/* Pages that still hold exactly what their blob does. A loader maps a whole library and then its
 * segments over that, and they need not be read twice. */
static struct mapping unwritten;

static struct error *damaged(const struct record *effect)
{
    return error_new("the recording is damaged: it has an impossible %s record for address %#lx",
                     record_name(effect->kind), effect->fields[0]);
}

static struct error *failure(int result, uint64_t address, uint64_t length)
{
    if (result == -EEXIST)
        return error_of_kind(ERROR_ADDRESS_TAKEN,
                             "the program's memory at %#lx-%#lx collides with the replay's own",
                             address, address + length);
    if (result < 0)
        return error_new("cannot rebuild the program's memory at %#lx-%#lx: %s", address,
                         address + length, strerror(-result));
    return NULL;
}

static bool is_mapped(uint64_t address, uint64_t length)
{
    return pages_allowed(address, length) && space_covers(address, address + length);
}

static void will_write(uint64_t address, uint64_t length)
{
    if (address < unwritten.end && address + length > unwritten.start)
        unwritten.end = MAX(unwritten.start, PAGE_DOWN(address));
}

/* Leaves alone the pages that would be all zeros, so that a sparse file takes no memory. */
static struct error *copy_sparsely(struct log *log, const struct mapping *mapping, uint64_t size)
{
    AUTO_FREE char *buffer = allocate(MIN(PAGE_UP(size), COPY_BYTES));
    for (uint64_t done = 0; done < size; done += COPY_BYTES) {
        uint64_t step = MIN(size - done, COPY_BYTES);
        TRY(log_read_blob(log, mapping->blob, mapping->blob_offset + done, buffer, step));
        memset(buffer + step, 0, PAGE_UP(step) - step);
        for (uint64_t offset = 0; offset < step; offset += PAGE_BYTES) {
            if (!page_is_zero(buffer + offset))
                memcpy(guest_pointer(mapping->start + done + offset), buffer + offset, PAGE_BYTES);
        }
    }
    return NULL;
}

static struct error *fill(struct log *log, const struct mapping *mapping, uint64_t size)
{
    if (!(mapping->flags & MAPPING_ELF))
        return copy_sparsely(log, mapping, size);
    return log_map_blob(log, mapping->blob, mapping->blob_offset, guest_pointer(mapping->start),
                        size);
}

uint64_t mappings_content_size(const struct log *log, const struct mapping *mapping)
{
    uint64_t size = mapping->blob ? log_contents(log)->blobs[mapping->blob - 1].size : 0;
    if (mapping->blob_offset >= size)
        return 0;
    return MIN(size - mapping->blob_offset, mapping->end - mapping->start);
}

static bool is_already_there(const struct mapping *mapping)
{
    return mapping->blob && mapping->blob == unwritten.blob && mapping->start >= unwritten.start &&
           mapping->end <= unwritten.end && !(mapping->flags & MAPPING_SHARED) &&
           mapping->start - mapping->blob_offset == unwritten.start - unwritten.blob_offset;
}

static struct error *map_afresh(struct log *log, const struct mapping *mapping)
{
    uint64_t length = mapping->end - mapping->start, size = mappings_content_size(log, mapping);
    struct mapping real = *mapping;
    real.offset = 0;
    bool is_lazy = is_filled_lazily(mapping);
    if (size > 0 || is_lazy)
        real.protection = PROT_READ | PROT_WRITE;
    will_write(mapping->start, length);
    real.start += stack_room_take(mapping);
    if (real.start < real.end) {
        int result = stack_room_open(real.start, real.end)
                         ?: pages_map(&real, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
        TRY(failure(result, mapping->start, length));
    }
    /* It is not code until it is filled, or that would count as a change: see kept_code.h. */
    struct mapping unfilled = *mapping;
    unfilled.protection = size > 0 ? real.protection : mapping->protection;
    space_add(&unfilled);
    if (is_lazy) {
        lazy_pages_prepare(mapping);
    } else if (size == 0) {
        return NULL;
    } else {
        TRY(fill(log, mapping, size));
        if (!(mapping->flags & MAPPING_SHARED))
            unwritten = *mapping;
    }
    return failure(pages_protect(mapping->start, mapping->end, mapping->protection), mapping->start,
                   length);
}

static bool is_valid_map(const struct log *log, const struct record *effect)
{
    const struct log_contents *contents = log_contents(log);
    uint64_t blob = effect->map.blob, length = effect->map.length;
    if (!is_page_range(effect->map.address, length) || blob > contents->blob_count)
        return false;
    if ((effect->map.protection & ~PROT_ACCESS) || (effect->map.flags & ~MAPPING_LOGGED_FLAGS))
        return false;
    if ((effect->map.flags & MAPPING_ELF) && !(blob && contents->blobs[blob - 1].is_elf))
        return false;
    if ((effect->map.flags & MAPPING_LAZY) && blob)
        return false;
    return effect->map.offset % PAGE_BYTES == 0 && effect->map.offset <= UINT64_MAX - length &&
           effect->map.blob_offset <= UINT64_MAX - length;
}

static struct error *apply_map(struct log *log, const struct record *effect)
{
    if (!is_valid_map(log, effect))
        return damaged(effect);
    AUTO_FREE char *name =
        format_text("%.*s", (int)effect->size, effect->size ? (const char *)effect->bytes : "");
    struct mapping mapping = {
        .start = effect->map.address,
        .end = effect->map.address + effect->map.length,
        .protection = (int)effect->map.protection,
        .flags = effect->map.flags,
        .blob = effect->map.blob,
        .blob_offset = effect->map.blob_offset,
        .object = effect->map.object,
        .offset = effect->map.offset,
        .name = name,
    };
    if (is_already_there(&mapping)) {
        int result = pages_protect(mapping.start, mapping.end, mapping.protection);
        TRY(failure(result, mapping.start, effect->map.length));
        space_add(&mapping);
    } else {
        TRY(map_afresh(log, &mapping));
    }
    if (mapping.protection & PROT_WRITE)
        will_write(mapping.start, effect->map.length);
    bool may_have_twins = (mapping.flags & (MAPPING_SHARED | MAPPING_SHADOWED)) == MAPPING_SHARED;
    return mapping.object && may_have_twins ? aliases_join(&mapping) : NULL;
}

static int discard(const struct mapping *part)
{
    void *pages = guest_pointer(part->start);
    uint64_t length = part->end - part->start;
    guest_will_change(part->start, length);
    int result = stack_room_open(part->start, part->end);
    if (result < 0)
        return result;
    /* See log_map_blob. */
    if ((part->flags & (MAPPING_ELF | MAPPING_ALIASED)) == MAPPING_ELF)
        return pages_map(part, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (!(part->flags & MAPPING_ALIASED))
        return madvise(pages, length, MADV_DONTNEED) < 0 ? -errno : 0;
    if (mprotect(pages, length, PROT_READ | PROT_WRITE) < 0 ||
        madvise(pages, length, MADV_REMOVE) < 0)
        return -errno;
    return pages_protect(part->start, part->end, part->protection);
}

static struct error *apply_zero(const struct record *effect)
{
    static const char zeros[PAGE_BYTES];
    uint64_t start = effect->zero.address, end = start + effect->zero.length;
    if (!is_mapped(start, effect->zero.length))
        return damaged(effect);
    uint64_t first_page = MIN(PAGE_UP(start), end), last_page = MAX(PAGE_DOWN(end), first_page);
    if ((start < first_page && !guest_poke(start, zeros, first_page - start)) ||
        (last_page < end && !guest_poke(last_page, zeros, end - last_page)))
        return damaged(effect);
    FOR_EACH_PART(part, first_page, last_page)
        TRY(failure(discard(&part), part.start, part.end - part.start));
    return NULL;
}

static struct error *apply_move(const struct record *effect)
{
    uint64_t address = effect->move.address, length = effect->move.length;
    uint64_t destination = effect->move.destination;
    if (!is_page_range(address, length) || !is_page_range(destination, length) ||
        !is_mapped(address, length) ||
        (address < destination + length && destination < address + length))
        return damaged(effect);
    TRY(failure(stack_room_open(address, address + length), address, length));
    TRY(failure(stack_room_open(destination, destination + length), destination, length));
    TRY(failure(pages_claim(destination, destination + length), destination, length));
    will_write(destination, length);
    guest_will_change(address, length);
    guest_will_change(destination, length);
    int result = pages_move(address, length, destination);
    space_move(address, address + length, destination);
    /* Nobody can tell which pages are where. */
    if (result < 0)
        space_remove(destination, destination + length);
    return failure(result, destination, length);
}

struct error *mappings_lend(const struct mapping *part, bool is_lent)
{
    uint64_t length = part->end - part->start;
    will_write(part->start, length);
    int result = stack_room_open(part->start, part->end);
    if (result == 0 && !(part->protection & PROT_WRITE)) {
        int protection = is_lent ? PROT_READ | PROT_WRITE : host_protection(part->protection);
        result = mprotect(guest_pointer(part->start), length, protection) < 0 ? -errno : 0;
    }
    return failure(result, part->start, length);
}

static void show_to_watchpoints(const struct record *effect)
{
    if (effect->kind == RECORD_MOVE)
        instrument_effect(effect->move.destination, effect->move.length);
    if (effect->kind == RECORD_MEMORY)
        instrument_effect(effect->fields[0], effect->size);
    else if (effect->kind != RECORD_PROTECT)
        instrument_effect(effect->fields[0], effect->fields[1]);
}

static struct error *apply(struct log *log, const struct record *effect)
{
    if (effect->kind == RECORD_MAP)
        return apply_map(log, effect);

    /* The others all start with an address, and all but MEMORY go on with a length. */
    uint64_t address = effect->fields[0];
    uint64_t length = effect->kind == RECORD_MEMORY ? effect->size : effect->fields[1];
    will_write(address, length);
    switch (effect->kind) {
    case RECORD_MEMORY:
        return guest_poke(address, effect->bytes, length) ? NULL : damaged(effect);
    case RECORD_ZERO:
        return apply_zero(effect);
    case RECORD_MOVE:
        return apply_move(effect);
    case RECORD_UNMAP:
        if (!is_page_range(address, length))
            return damaged(effect);
        return failure(pages_unmap(address, address + length), address, length);
    case RECORD_PROTECT:
        if (!is_page_range(address, length) || !is_mapped(address, length) ||
            (effect->protect.protection & ~PROT_ACCESS))
            return damaged(effect);
        return failure(
            stack_room_protect(address, address + length, (int)effect->protect.protection), address,
            length);
    default:
        return damaged(effect);
    }
}

static struct error *read_stored(struct log *log, const struct record *effect, struct record *out)
{
    static char content[RECORD_MAX_BYTES];
    size_t size = effect->stored.length;
    *out = (struct record){RECORD_MEMORY, .memory = {effect->stored.address}, content, size};
    if (size > sizeof(content))
        return damaged(effect);
    return log_read_piece(log, effect->stored.piece, effect->stored.offset, content, size);
}

struct error *mappings_apply(struct log *log, const struct record *effect)
{
    struct record memory;
    if (effect->kind == RECORD_STORED) {
        TRY(read_stored(log, effect, &memory));
        effect = &memory;
    }
    if (effect->kind == RECORD_PAGES)
        return lazy_pages_are_due(effect) ? lazy_pages_apply(log, effect) : damaged(effect);
    if (is_instrumented)
        show_to_watchpoints(effect);
    copied_code_expect(effect);
    TRY(apply(log, effect));
    lazy_pages_follow(effect);
    kept_code_follow(effect);
    copied_code_recognise(log, effect);
    return NULL;
}
