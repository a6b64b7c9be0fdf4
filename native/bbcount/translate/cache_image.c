#include "bbcount/translate/cache_image.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/translate/cache.h"
#include "bbcount/translate/debug.h"
#include "bbcount/translate/groups.h"

#define FEWEST_NEW_FRAGMENTS 64
#define STORE_HEAD_BYTES offsetof(struct store, buckets)

/* After it come the parts of the window, and then each group with its fragments' numbers. */
struct header {
    _Alignas(struct store) uint8_t store_head[STORE_HEAD_BYTES];
    uint64_t group_count;
};

struct saved_group {
    struct group_source source;
    uint64_t fragment_count;
};

struct part {
    uint64_t start, end;
    bool is_seldom_used; /* And so cheaper to map than to copy. */
};

struct parts {
    struct part all[6];
};

/* Once it has failed it does nothing more. */
struct cursor {
    int fd;
    uint64_t offset;
    bool has_failed;
};

uint32_t cache_image_fragment_count(void)
{
    return STORE->cold.fragments_end - FIRST_COLD_FRAGMENT + STORE->hot.fragments_end -
           FIRST_HOT_FRAGMENT;
}

/* What no process can use twice, as code that was unloaded, must not make it grow. A paired image
 * outranks an unpaired one, which the next process would only empty again. */
uint32_t cache_image_worth(void)
{
    return groups_count_fragments() + (STORE->pairs_calls ? FRAGMENT_LIMIT : 0);
}

size_t cache_image_least_gain(void)
{
    return debug_setting(DEBUG_SHARE_BLOCKS, FEWEST_NEW_FRAGMENTS);
}

static struct parts parts_in_use(void)
{
    return (struct parts){{
        {STUBS_START, STUBS_START + STORE->stubs_end * STUB_BYTES, true},
        {(uint64_t)fragment_of(0), (uint64_t)fragment_of(STORE->cold.fragments_end), false},
        {(uint64_t)fragment_of(FIRST_HOT_FRAGMENT), (uint64_t)fragment_of(STORE->hot.fragments_end),
         false},
        {(uint64_t)cache_exit(0), (uint64_t)cache_exit(STORE->exits_end), true},
        {CODE_START, STORE->cold.code_end, false},
        {HOT_CODE_START, STORE->hot.code_end, false},
    }};
}

static void put(struct cursor *out, const void *bytes, size_t size)
{
    if (!out->has_failed && out->fd >= 0)
        out->has_failed = pwrite(out->fd, bytes, size, (off_t)out->offset) != (ssize_t)size;
    out->offset += size;
}

static void get(struct cursor *in, void *bytes, size_t size)
{
    if (!in->has_failed)
        in->has_failed = pread(in->fd, bytes, size, (off_t)in->offset) != (ssize_t)size;
    in->offset += size;
}

/* A part lies in the file as it does in its pages, so that they can be mapped. */
static void align_for(struct cursor *cursor, const struct part *part)
{
    cursor->offset += (part->start - cursor->offset) % PAGE_BYTES;
}

/* Gives its size, or 0. Without a descriptor it only measures. */
static size_t write_cache_image(int fd, const group_list *groups)
{
    struct cursor out = {fd, 0, false};
    struct header header = {.group_count = groups->count};
    memcpy(header.store_head, STORE, STORE_HEAD_BYTES);
    put(&out, &header, sizeof(header));
    struct parts parts = parts_in_use();
    for (const struct part *part = parts.all; part < parts.all + COUNT_OF(parts.all); part++) {
        align_for(&out, part);
        put(&out, (void *)part->start, part->end - part->start);
    }
    ARRAY_FOR_EACH(group, groups) {
        struct saved_group saved = {group->source, group->fragments.count};
        put(&out, &saved, sizeof(saved));
        put(&out, group->fragments.items, saved.fragment_count * sizeof(uint32_t));
    }
    return out.has_failed ? 0 : out.offset;
}

size_t cache_image_write(int fd, size_t limit)
{
    /* Gathering takes a while, so first see whether the rest fits. */
    if (write_cache_image(-1, &(group_list){0}) > limit)
        return 0;
    __attribute__((cleanup(groups_free))) group_list groups = groups_gather();
    return write_cache_image(-1, &groups) > limit ? 0 : write_cache_image(fd, &groups);
}

int cache_image_save(size_t limit)
{
    AUTO_CLOSE int fd = memfd_create("usample-translations", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0 || !cache_image_write(fd, limit) ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW) < 0)
        return -1;
    return TAKE(fd, -1);
}

static void get_part(struct cursor *in, const struct part *part)
{
    align_for(in, part);
    /* The window starts with a huge page, which must stay whole. */
    uint64_t first = MAX(PAGE_UP(part->start), ENGINE_WINDOW_START + HUGE_PAGE_BYTES);
    uint64_t last = PAGE_DOWN(part->end);
    uint64_t rest = part->start;
    if (part->is_seldom_used && first < last) {
        get(in, (void *)part->start, first - part->start);
        rest = first;
        if (mmap((void *)first, last - first, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, in->fd,
                 (off_t)in->offset) != MAP_FAILED) {
            in->offset += last - first;
            rest = last;
        }
    }
    get(in, (void *)rest, part->end - rest);
}

static group_list get_groups(struct cursor *in, uint64_t count)
{
    group_list groups = {0};
    while (groups.count < count) {
        struct saved_group saved;
        get(in, &saved, sizeof(saved));
        if (in->has_failed)
            break;
        struct fragment_group group = {.source = saved.source};
        ARRAY_RESERVE(&group.fragments, saved.fragment_count);
        group.fragments.count = saved.fragment_count;
        get(in, group.fragments.items, saved.fragment_count * sizeof(uint32_t));
        ARRAY_PUSH(&groups, group);
    }
    return groups;
}

void cache_image_load(int fd)
{
    struct cursor in = {fd, 0, false};
    struct header header, empty;
    get(&in, &header, sizeof(header));
    if (in.has_failed)
        return;
    memcpy(empty.store_head, STORE, STORE_HEAD_BYTES);
    memcpy(STORE, header.store_head, STORE_HEAD_BYTES);
    cache_expect(STORE->cold.fragments_end);
    struct parts parts = parts_in_use();
    for (size_t i = 0; i < COUNT_OF(parts.all); i++)
        get_part(&in, &parts.all[i]);
    __attribute__((cleanup(groups_free))) group_list groups = get_groups(&in, header.group_count);
    if (in.has_failed)
        memcpy(STORE, empty.store_head, STORE_HEAD_BYTES);
    else
        groups_adopt(&groups);
}
