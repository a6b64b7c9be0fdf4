#include "bbcount/translate/planning.h"

#include <sys/param.h>

#include "bbcount/translate/context.h"
#include "bbcount/translate/debug.h"
#include "bbcount/translate/emit.h"
#include "bbcount/translate/emulate.h"
#include "bbcount/translate/hooks.h"
#include "bbcount/translate/links.h"
#include "bbcount/translate/shares.h"
#include "bbcount/translate/sites.h"
#include "support/lasting.h"
#include "support/memory.h"

/* A path ends after this many fragments, as it may have strayed into cold code. */
#define LONGEST_PATH 48
#define MOST_INLINED 16
/* A loop of fewer blocks is unrolled: each payment must wait for the one before. */
#define SHORTEST_LOOP 4
/* From here on a hot fragment pays if that is cheap, before the next is forced to. */
#define HIGH_DEBT (MAX_DEBT - 3)

/* Whether to pair calls is settled anew after this many blocks, by the percentage that ran cold. */
#define REVIEW_BLOCKS (1 << 26)
#define COLD_PERCENT_TO_PAIR 45
#define COLD_PERCENT_TO_UNPAIR 25
/* Any program is cold at first, so these blocks do not count. */
#define STARTING_BLOCKS (1 << 24)
/* Each new site leaves a hole in the code. After so many, the first review comes early. */
#define MANY_SITES 256
#define EARLY_REVIEW_BLOCKS (1 << 22)

static LASTING struct {
    uint32_t start;        /* Its first fragment. */
    uint32_t first_called; /* The fragment after its outermost call that has not returned. */
    int call_depth;
} path;

static LASTING struct {
    uint64_t all_blocks;          /* Those of a replay's earlier processes too. */
    uint64_t blocks, cold_blocks; /* Since the last review. */
    unsigned changes; /* Each empties the cache, so each doubles the time to the next. */
    size_t sites;     /* That there were when the cache was last emptied for them. */
} review;

static bool has_many_new_sites(void)
{
    return sites_count() >= 2 * review.sites + MANY_SITES;
}

static uint64_t review_blocks(void)
{
    return has_many_new_sites() ? EARLY_REVIEW_BLOCKS : REVIEW_BLOCKS;
}

void planning_count(uint64_t blocks, uint64_t cold_blocks)
{
    review.all_blocks += blocks;
    if (MAX(guest.completed, review.all_blocks) < MIN(review_blocks(), STARTING_BLOCKS))
        return;
    review.blocks += blocks;
    review.cold_blocks += cold_blocks;
}

void planning_expect_cold_code(void)
{
    if (STORE->cold.fragments_end == FIRST_COLD_FRAGMENT && !STORE->times_emptied)
        STORE->pairs_calls = !debug_setting(DEBUG_PAIR_BLOCKS, 0);
}

static bool wants_pairs(void)
{
    size_t forced_after = debug_setting(DEBUG_PAIR_BLOCKS, 0);
    if (prevents_pairs || forced_after)
        return !prevents_pairs && (STORE->pairs_calls || guest.completed >= forced_after);
    if (review.blocks < review_blocks() << review.changes)
        return STORE->pairs_calls;
    uint64_t cold_percent = TAKE(review.cold_blocks, 0) * 100 / TAKE(review.blocks, 0);
    return cold_percent >= (STORE->pairs_calls ? COLD_PERCENT_TO_UNPAIR : COLD_PERCENT_TO_PAIR);
}

bool planning_starts_afresh(void)
{
    bool has_holes = has_many_new_sites() && review.blocks >= review_blocks() << review.changes;
    bool pairs_calls = wants_pairs();
    if (pairs_calls == STORE->pairs_calls && !has_holes)
        return false;
    STORE->pairs_calls = pairs_calls;
    review.changes++;
    review.sites = sites_count();
    return true;
}

bool planning_extends_path(uint32_t exit)
{
    return exit && is_hot(cache_exit(exit)->owner) && links_can_fall_through(exit) &&
           STORE->hot.fragments_end - path.start < LONGEST_PATH;
}

void planning_start_path(void)
{
    path.start = STORE->hot.fragments_end;
    path.call_depth = 0;
}

void planning_follow(const struct translation *translation)
{
    enum instruction_kind kind = translation->last_kind;
    if (translation->spec.pairs_calls)
        return;
    if ((kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_CALL) && path.call_depth++ == 0)
        path.first_called = STORE->hot.fragments_end;
    if (kind == INSTRUCTION_RETURN && path.call_depth > 0)
        path.call_depth--;
}

/* The number of the first hot fragment for the address, or 0. */
static uint32_t first_hot_fragment(uint64_t pc)
{
    uint32_t first = 0;
    for (uint32_t number = *bucket_of(pc); number; number = fragment_of(number)->next_in_bucket) {
        const struct fragment *fragment = fragment_of(number);
        if (is_hot(number) && !fragment->inlined && (uint64_t)fragment->spec.entry.pc == pc)
            first = number;
    }
    return first;
}

bool planning_inlines(uint64_t pc)
{
    return path.call_depth > 0 && STORE->hot.fragments_end - path.first_called < MOST_INLINED &&
           first_hot_fragment(pc);
}

static int debt_for_successor(struct entry entry, bool inlined)
{
    int unpaid = entry.debt + 1;
    uint32_t first = inlined ? 0 : first_hot_fragment(entry.pc);
    if (!first)
        return unpaid > HIGH_DEBT ? 0 : unpaid;
    int loop = unpaid - fragment_of(first)->debt_left;
    bool unroll = first >= path.start && loop > 0 && loop < SHORTEST_LOOP && unpaid <= MAX_DEBT;
    return unroll ? unpaid : fragment_of(first)->debt_left;
}

struct fragment_spec planning_spec(struct entry entry, uint32_t number, bool inlined)
{
    bool hot = is_hot(number);
    unsigned hot_counters = counters_share_by_use ? SHARING_HOT_COUNTERS : HOT_COUNTERS;
    return (struct fragment_spec){
        .entry = entry,
        .direct_debt = hot ? debt_for_successor(entry, inlined) : 0,
        /* Neighbours get different counters. */
        .counter = hot ? COLD_COUNTERS + number % hot_counters : number % COLD_COUNTERS,
        .splits_indirect = hot,
        .pairs_calls = STORE->pairs_calls,
    };
}

bool planning_revise(struct translation *translation)
{
    struct fragment_spec *spec = &translation->spec;
    if (!is_split_off(spec, translation->last_kind) || spec->sites)
        return false;
    context_use_engine();
    uint64_t target = next_indirect_target(), distance = target - spec->entry.pc;
    if (!target || target >= USER_SPACE_END || !fits_signed_32(distance))
        return false;
    spec->predicted = (int32_t)distance;
    return spec->predicted;
}
