/* This file is light: see translate/context.h. */
#include "analyses/validity/sparse.h"

#include <asm/unistd.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "bbcount/guest/syscall.h"
#include "bbcount/translate/context.h"
#include "support/memory.h"

#define BLOCK_BYTES (2 * CHUNK_BYTES)
#define CELLS (BLOCK_BYTES / sizeof(struct cell))
#define LEVELS 3
#define POOL_STEP_BYTES (4UL << 20)

_Static_assert(CHUNK_BYTES *CELLS *CELLS *CELLS == SPARSE_END, "three levels");

static struct {
    uint64_t next, end;
    void **free;
} pool;

void *sparse_allocate(void)
{
    if (pool.free)
        return TAKE(pool.free, *pool.free);
    if (pool.next == pool.end) {
        int64_t start = KERNEL(mmap, 0, POOL_STEP_BYTES, PROT_READ | PROT_WRITE,
                               MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1UL, 0);
        if (is_failure(start)) {
            context_use_engine();
            out_of_memory();
        }
        pool.next = start;
        pool.end = start + POOL_STEP_BYTES;
    }
    return (void *)TAKE(pool.next, pool.next + BLOCK_BYTES);
}

void sparse_free(void *block)
{
    KERNEL(madvise, (uint64_t)block, BLOCK_BYTES, MADV_DONTNEED);
    *(void **)block = pool.free;
    pool.free = block;
}

struct cell *sparse_find(struct cell *tree, uint64_t address, uint64_t *end)
{
    uint64_t size = SPARSE_END;
#pragma GCC unroll 3 /* Then it divides only by constants. */
    for (int level = 0; level < LEVELS; level++) {
        if (!tree->below)
            break;
        size /= CELLS;
        tree = (struct cell *)tree->below + address / size % CELLS;
    }
    *end = (address | (size - 1)) + 1;
    return tree;
}

static struct cell *divide(struct cell *cell)
{
    if (!cell->below) {
        struct cell *parts = cell->below = sparse_allocate();
        for (size_t i = 0; i < CELLS; i++)
            parts[i] = (struct cell){cell->value, NULL};
    }
    return cell->below;
}

struct cell *sparse_chunk(struct cell *tree, uint64_t address)
{
    for (uint64_t size = SPARSE_END; size > CHUNK_BYTES; size /= CELLS)
        tree = divide(tree) + address / (size / CELLS) % CELLS;
    return tree;
}

struct walk {
    uint64_t start, end;
    chunk_visitor *visit;
    bool assigns;
    uint64_t value;
};

/* A function of its own, so that the test of light code can tell this indirect call from others. */
__attribute__((noinline)) static void offer_chunk(const struct walk *walk, struct cell *chunk,
                                                  uint64_t address)
{
    walk->visit(chunk, address);
}

/* NOLINTNEXTLINE(misc-no-recursion): three levels deep. */
static void walk_cell(const struct walk *walk, struct cell *cell, uint64_t start, uint64_t size)
{
    bool is_whole = walk->start <= start && start + size <= walk->end;
    if (size == CHUNK_BYTES) {
        if (cell->below)
            offer_chunk(walk, cell, start);
    } else if (cell->below || (walk->assigns && !is_whole && cell->value != walk->value)) {
        struct cell *parts = divide(cell);
        uint64_t step = size / CELLS, end = MIN(walk->end, start + size);
        for (uint64_t at = MAX(walk->start, start) & -step; at < end; at += step)
            walk_cell(walk, &parts[(at - start) / step], at, step);
        if (walk->assigns && is_whole)
            sparse_free(parts);
    }
    if (walk->assigns && is_whole)
        *cell = (struct cell){walk->value, NULL};
}

void sparse_assign(struct cell *tree, uint64_t start, uint64_t end, uint64_t value,
                   chunk_visitor *release)
{
    if (start < end)
        walk_cell(&(struct walk){start, end, release, true, value}, tree, 0, SPARSE_END);
}

void sparse_visit(struct cell *tree, uint64_t start, uint64_t end, chunk_visitor *visit)
{
    if (start < end)
        walk_cell(&(struct walk){start, end, visit, false, 0}, tree, 0, SPARSE_END);
}

uint64_t granule_get(struct cell *tree, uint64_t address)
{
    uint64_t end;
    const struct cell *cell = sparse_find(tree, address, &end);
    const uint64_t *words = cell->below;
    return words ? words[address % CHUNK_BYTES / GRANULE_BYTES] : cell->value;
}

/* Whether it has added one. */
static bool set_within_chunk(struct cell *tree, uint64_t start, uint64_t end, uint64_t value)
{
    if (start >= end)
        return false;
    uint64_t cell_end;
    struct cell *chunk = sparse_find(tree, start, &cell_end);
    if (!chunk->below && chunk->value == value)
        return false;
    bool is_new = !chunk->below;
    if (is_new) {
        chunk = sparse_chunk(tree, start);
        uint64_t *words = chunk->below = sparse_allocate();
        for (size_t i = 0; i < CHUNK_BYTES / GRANULE_BYTES; i++)
            words[i] = chunk->value;
    }
    uint64_t *words = chunk->below;
    size_t last = (end - 1) % CHUNK_BYTES / GRANULE_BYTES;
#pragma GCC unroll 8
    for (size_t i = start % CHUNK_BYTES / GRANULE_BYTES; i <= last; i++)
        words[i] = value;
    return is_new;
}

static void release_granules(struct cell *chunk, uint64_t address)
{
    (void)address;
    sparse_free(chunk->below);
}

unsigned granules_set(struct cell *tree, uint64_t start, uint64_t end, uint64_t value)
{
    uint64_t first = MIN(roundup(start, CHUNK_BYTES), end), last = MAX(end & -CHUNK_BYTES, first);
    if (start / CHUNK_BYTES == end / CHUNK_BYTES)
        return set_within_chunk(tree, start, end, value);
    sparse_assign(tree, first, last, value, release_granules);
    return set_within_chunk(tree, start, first, value) + set_within_chunk(tree, last, end, value);
}
