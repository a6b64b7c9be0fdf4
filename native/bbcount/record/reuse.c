#include "bbcount/record/reuse.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "bbcount/guest/layout.h"
#include "bbcount/record/chaos/chaos.h"
#include "bbcount/record/core/journal.h"
#include "bbcount/record/threads/threads.h"
#include "bbcount/translate/cache_image.h"
#include "bbcount/translate/groups.h"
#include "bbcount/translate/manifest.h"
#include "bbcount/translate/store.h"
#include "support/descriptor_limit.h"

/* A manifest is renewed once it lacks this part of the fragments. */
#define PARTS_OF_A_MANIFEST 16

static struct {
    uint32_t program;
    uint32_t fragments_reported; /* Or made by another process. */
    uint32_t times_emptied;      /* By then. */
} reuse;

static void count_as_reported(void)
{
    reuse.fragments_reported = cache_image_fragment_count();
    reuse.times_emptied = STORE->times_emptied;
}

void reuse_take_translations(uint32_t program)
{
    reuse.program = program;
    AUTO_CLOSE int fd = program ? feed_take_cache_image(journal_feed(), program) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_uid != geteuid())
        return;
    cache_image_load(fd);
    groups_wake(0, USER_SPACE_END);
    count_as_reported();
}

void reuse_after_fork(void)
{
    count_as_reported();
}

/* The size of a memfd counts against the limit on file sizes. */
static size_t allowed_bytes(size_t wanted)
{
    struct rlimit file_size = {0};
    getrlimit(RLIMIT_FSIZE, &file_size);
    return MIN(wanted, file_size.rlim_cur);
}

static void offer_manifest(uint32_t worth_so_far)
{
    uint32_t all = cache_image_fragment_count(), built = STORE->cold_built + STORE->hot_built;
    /* As for images, one in which calls have become paired outranks the rest. */
    uint32_t worth = STORE->pairs_calls && !built ? FRAGMENT_LIMIT : 0;
    uint64_t wanted =
        (uint64_t)worth_so_far + MAX(all / PARTS_OF_A_MANIFEST, cache_image_least_gain());
    /* Counting takes a while. */
    if (worth + all - built < wanted)
        return;
    worth += manifest_count_new();
    if (worth < wanted)
        return;
    LIFT_DESCRIPTOR_LIMIT();
    AUTO_CLOSE int fd =
        allowed_bytes(MANIFEST_MOST_BYTES) == MANIFEST_MOST_BYTES ? manifest_save() : -1;
    if (fd >= 0)
        feed_give_manifest(journal_feed(), worth, fd);
}

static void give_cache_image(uint32_t fragments, size_t most_bytes)
{
    LIFT_DESCRIPTOR_LIMIT();
    AUTO_CLOSE int fd = cache_image_save(allowed_bytes(most_bytes));
    if (fd >= 0)
        feed_give_cache_image(journal_feed(), reuse.program, fragments, fd);
}

void reuse_offer_translations(void)
{
    uint32_t all = cache_image_fragment_count();
    if (TAKE(reuse.times_emptied, STORE->times_emptied) != STORE->times_emptied)
        reuse.fragments_reported = 0;
    size_t fewest = cache_image_least_gain();
    if (!reuse.program || !threads_in_own_group() || chaos_has_breakpoints() ||
        all < reuse.fragments_reported + fewest)
        return;
    uint32_t translated = all - TAKE(reuse.fragments_reported, all);
    struct feed_offer offer = feed_offer_cache_image(journal_feed(), reuse.program, translated);
    offer_manifest(offer.manifest_worth);
    if (!offer.most_bytes || offer.missed < all / SAVED_PER_TRANSLATED)
        return;
    uint32_t useful = cache_image_worth();
    if (useful >= offer.fragments + fewest)
        give_cache_image(useful, offer.most_bytes);
}
