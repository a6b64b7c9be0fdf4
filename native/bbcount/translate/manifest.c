#include "bbcount/translate/manifest.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/translate/cache.h"
#include "bbcount/translate/groups.h"
#include "bbcount/translate/links.h"
#include "support/descriptor_path.h"

#define MOST_SOURCES 1024
#define MOST_SOURCE_BYTES (4UL << 30)

/* After it come the sources, and then the choices. */
struct header {
    uint32_t source_count, choice_count;
    uint32_t pairs_calls;
};

struct source {
    uint64_t start, end, offset;
    char path[1000];
};

_Static_assert(sizeof(struct header) + MOST_SOURCES * sizeof(struct source) +
                       FRAGMENT_LIMIT * sizeof(struct fragment_choice) <=
                   MANIFEST_MOST_BYTES,
               "");

struct manifest {
    ARRAY(struct source) sources;
    ARRAY(struct fragment_choice) choices;
};

static void manifest_free(struct manifest *manifest)
{
    ARRAY_FREE(&manifest->sources);
    ARRAY_FREE(&manifest->choices);
}

/* The others serve to stop the guest at a place, which the next run has no use for. */
static bool is_ordinary(struct entry entry)
{
    int most_debt = entry.mode == ENTRY_VIRTUAL ? INDIRECT_DEBT : MAX_DEBT;
    return entry.mode <= ENTRY_INDIRECT && entry.mode != ENTRY_QUIET && !entry.version &&
           !entry.past_breakpoint && entry.debt <= most_debt &&
           entry.debt >= -(int)entry.inside_block &&
           (entry.mode == ENTRY_LINKED || !entry.inside_block);
}

static bool is_listed(const struct fragment *fragment)
{
    return !fragment->removed && is_ordinary(fragment->spec.entry) &&
           groups_can_share(space_find(fragment->spec.entry.pc));
}

static uint32_t count_listed(uint32_t first, uint32_t end)
{
    uint32_t count = 0;
    for (uint32_t number = first; number < end; number++)
        count += is_listed(fragment_of(number));
    return count;
}

uint32_t manifest_count_new(void)
{
    return count_listed(FIRST_COLD_FRAGMENT + STORE->cold_built, STORE->cold.fragments_end) +
           count_listed(FIRST_HOT_FRAGMENT + STORE->hot_built, STORE->hot.fragments_end);
}

/* A guest may end with no memory to spare, so the lists go out in parts. */
struct output {
    int fd;
    bool has_failed;
    size_t filled;
    uint8_t bytes[16384];
};

static void flush(struct output *out)
{
    out->has_failed |= write(out->fd, out->bytes, out->filled) != (ssize_t)out->filled;
    out->filled = 0;
}

static void put(struct output *out, const void *bytes, size_t size)
{
    if (out->filled + size > sizeof(out->bytes))
        flush(out);
    memcpy(out->bytes + out->filled, bytes, size);
    out->filled += size;
}

/* These two give how many they have put. */

static uint32_t put_sources(struct output *out)
{
    uint32_t count = 0;
    FOR_EACH_MAPPING(mapping, 0, USER_SPACE_END) {
        if (!groups_can_share(mapping) || count == MOST_SOURCES)
            continue;
        struct source source = {mapping->start, mapping->end, mapping->blob_offset, ""};
        snprintf(source.path, sizeof(source.path), "%s", mapping->name);
        put(out, &source, sizeof(source));
        count++;
    }
    return count;
}

static uint32_t put_choices(struct output *out, uint32_t first)
{
    uint32_t count = 0;
    for (uint32_t number = first; number < region_of(first)->fragments_end; number++) {
        const struct fragment *fragment = fragment_of(number);
        const struct fragment_spec *spec = &fragment->spec;
        if (!is_listed(fragment))
            continue;
        struct fragment_choice choice = {spec->entry, spec->predicted, spec->direct_debt,
                                         is_hot(number), fragment->inlined};
        put(out, &choice, sizeof(choice));
        count++;
    }
    return count;
}

int manifest_save(void)
{
    static struct output out;
    AUTO_CLOSE int fd = out.fd = memfd_create("usample-manifest", MFD_CLOEXEC);
    if (fd < 0)
        return -1;
    out.has_failed = false;
    struct header header = {.pairs_calls = STORE->pairs_calls};
    put(&out, &header, sizeof(header));
    header.source_count = put_sources(&out);
    header.choice_count = put_choices(&out, FIRST_COLD_FRAGMENT);
    header.choice_count += put_choices(&out, FIRST_HOT_FRAGMENT);
    flush(&out);
    bool is_written = !out.has_failed && pwrite(fd, &header, sizeof(header), 0) == sizeof(header);
    return is_written ? TAKE(fd, -1) : -1;
}

static bool read_all(int fd, void *bytes, size_t size)
{
    return read(fd, bytes, size) == (ssize_t)size;
}

static bool read_manifest(int fd, struct manifest *manifest)
{
    struct header header;
    if (!read_all(fd, &header, sizeof(header)) || header.source_count > MOST_SOURCES ||
        header.choice_count > FRAGMENT_LIMIT)
        return false;
    STORE->pairs_calls = header.pairs_calls;
    ARRAY_RESERVE(&manifest->sources, header.source_count);
    ARRAY_RESERVE(&manifest->choices, header.choice_count);
    manifest->sources.count = header.source_count;
    manifest->choices.count = header.choice_count;
    return read_all(fd, manifest->sources.items, header.source_count * sizeof(struct source)) &&
           read_all(fd, manifest->choices.items,
                    header.choice_count * sizeof(struct fragment_choice));
}

/* Merely to open a device may have effects. */
static int open_elf_file(const char *path)
{
    AUTO_CLOSE int place = open(path, O_PATH | O_CLOEXEC);
    struct stat status;
    if (fstat(place, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size < SELFMAG)
        return -1;
    AUTO_CLOSE int fd = descriptor_reopen(place);
    char magic[SELFMAG];
    return read_all(fd, magic, SELFMAG) && memcmp(magic, ELFMAG, SELFMAG) == 0 ? TAKE(fd, -1) : -1;
}

/* Reads the pages that are needed. A mapping of the file could change between translating and
 * hashing. */
static void read_pages(const struct manifest *manifest, const struct source *source, int fd)
{
    uint64_t size = source->end - source->start, count = size / PAGE_BYTES;
    AUTO_FREE bool *is_needed = allocate(count + 1);
    ARRAY_FOR_EACH(choice, &manifest->choices) {
        uint64_t offset = choice->entry.pc - source->start;
        if (offset < size)
            is_needed[offset / PAGE_BYTES] = is_needed[(offset + FETCH_BYTES) / PAGE_BYTES] = true;
    }
    for (uint64_t first = 0, end; first < count; first = end + 1) {
        for (end = first; end < count && is_needed[end];)
            end++;
        uint64_t offset = first * PAGE_BYTES;
        if (end > first && pread(fd, guest_pointer(source->start + offset),
                                 (end - first) * PAGE_BYTES, (off_t)(source->offset + offset)) < 0)
            return;
    }
}

static void load_source(const struct manifest *manifest, struct source *source)
{
    source->path[sizeof(source->path) - 1] = '\0';
    uint64_t size = source->end - source->start;
    if ((source->start | source->end) % PAGE_BYTES || source->start >= source->end ||
        size > MOST_SOURCE_BYTES)
        return;
    AUTO_CLOSE int fd = open_elf_file(source->path);
    void *place = guest_pointer(source->start);
    if (fd < 0 ||
        mmap(place, size, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1, 0) != place)
        return;
    read_pages(manifest, source, fd);
    space_add(&(struct mapping){source->start, source->end, PROT_READ | PROT_EXEC,
                                MAPPING_FILE | MAPPING_ELF, GROUP_ANY_BLOB, source->offset,
                                .name = ""});
}

/* A link between groups would cost the image its target. */
static bool stays_in_group(const struct cache_exit *exit)
{
    return exit->kind == EXIT_DIRECT &&
           space_find(exit->to.pc) == space_find(fragment_of(exit->owner)->spec.entry.pc);
}

/* The exit of the fragment before that can fall through into this one, or 0. */
static uint32_t exit_into(const struct fragment_choice *choice)
{
    uint32_t last = STORE->exits_end - 1;
    for (uint32_t number = last; number >= MAX(last - 1, EXIT_NUMBER_FIRST); number--) {
        const struct cache_exit *exit = cache_exit(number);
        if (is_same_entry(exit->to, choice->entry) && is_hot(exit->owner) == !!choice->is_hot &&
            stays_in_group(exit) && links_can_fall_through(number))
            return number;
    }
    return 0;
}

static void link_the_rest(void)
{
    for (uint32_t number = EXIT_NUMBER_FIRST; number < STORE->exits_end; number++) {
        const struct cache_exit *exit = cache_exit(number);
        uint32_t target = !exit->falls_through && stays_in_group(exit) ? cache_find(exit->to) : 0;
        if (target)
            links_connect(number, target);
    }
}

bool manifest_follow(int fd)
{
    __attribute__((cleanup(manifest_free))) struct manifest manifest = {0};
    if (!read_manifest(fd, &manifest))
        return false;
    cache_expect(manifest.choices.count);
    ARRAY_FOR_EACH(source, &manifest.sources)
        load_source(&manifest, source);
    ARRAY_FOR_EACH(choice, &manifest.choices)
        if (is_ordinary(choice->entry) && choice->direct_debt <= MAX_DEBT)
            cache_add_as_chosen(choice, exit_into(choice));
    link_the_rest();
    STORE->cold_built = STORE->cold.fragments_end - FIRST_COLD_FRAGMENT;
    STORE->hot_built = STORE->hot.fragments_end - FIRST_HOT_FRAGMENT;
    return true;
}
