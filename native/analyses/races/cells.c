#include "analyses/races/cells.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "support/array.h"
#include "support/intervals.h"
#include "support/map.h"

#define CHUNKS_PER_SLAB 256
#define CELLS_PER_CHECK 64

struct recent_chunk recent_chunks[RECENT_CHUNKS];

static struct {
    struct map by_number;
    struct intervals numbers;
    ARRAY(cell_t *) spare; /* All zeros. */
} chunks;

/* Mapped pages take no memory until they are written, and a thread's stack needs few. */
static cell_t *take_spare(void)
{
    if (!chunks.spare.count) {
        cell_t *slab = mmap(NULL, CHUNKS_PER_SLAB * CHUNK_CELLS * sizeof(cell_t),
                            PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (slab == MAP_FAILED)
            out_of_memory();
        for (size_t index = CHUNKS_PER_SLAB; index-- > 0;)
            ARRAY_PUSH(&chunks.spare, slab + index * CHUNK_CELLS);
    }
    return chunks.spare.items[--chunks.spare.count];
}

cell_t *cells_make_chunk(uint64_t number)
{
    cell_t *cells = (cell_t *)map_get(&chunks.by_number, number);
    if (!cells) {
        cells = take_spare();
        map_put(&chunks.by_number, number, (uint64_t)cells);
        intervals_add(&chunks.numbers, number, number + 1);
    }
    recent_chunks[number % RECENT_CHUNKS] = (struct recent_chunk){number + 1, cells};
    return cells;
}

static void drop_chunk(uint64_t number)
{
    ARRAY_PUSH(&chunks.spare, (cell_t *)map_get(&chunks.by_number, number));
    map_remove(&chunks.by_number, number);
    intervals_remove(&chunks.numbers, number, number + 1);
    recent_chunks[number % RECENT_CHUNKS].tag = 0;
}

bool cells_first_part(uint64_t *start, uint64_t end, uint64_t *part_end)
{
    if (*start >= end)
        return false;
    struct interval part = {.start = *start >> CHUNK_SHIFT};
    if (recent_chunks[part.start % RECENT_CHUNKS].tag != part.start + 1 &&
        !intervals_first(&chunks.numbers, part.start, ((end - 1) >> CHUNK_SHIFT) + 1, &part))
        return false;
    *start = MAX(*start, part.start << CHUNK_SHIFT);
    *part_end = MIN(end, (part.start + 1) << CHUNK_SHIFT);
    return true;
}

/* Leaves pages that are zeros untouched. */
static void clear_run(cell_t *cells, size_t count, uint64_t address, void (*on_mark)(uint64_t))
{
    cell_t all = 0;
    for (size_t index = 0; index < count; index++)
        all |= cells[index];
    for (size_t index = 0; all & CELL_MARK && index < count; index++)
        if (cells[index] & CELL_MARK)
            on_mark(address + index * CELL_BYTES);
    if (all)
        memset(cells, 0, count * sizeof(cell_t));
}

void cells_clear(uint64_t start, uint64_t end, void (*on_mark)(uint64_t address))
{
    start = roundup(start, CELL_BYTES);
    end -= end % CELL_BYTES;
    for (uint64_t part_end; cells_first_part(&start, end, &part_end); start = part_end) {
        cell_t *cells = cell_at(start);
        size_t count = (part_end - start) / CELL_BYTES;
        for (size_t done = 0; done < count; done += CELLS_PER_CHECK)
            clear_run(cells + done, MIN(count - done, CELLS_PER_CHECK), start + done * CELL_BYTES,
                      on_mark);
        if (count == CHUNK_CELLS)
            drop_chunk(start >> CHUNK_SHIFT);
    }
}

void cells_for_each_chunk(void (*visit)(cell_t cells[CHUNK_CELLS]))
{
    MAP_FOR_EACH(entry, &chunks.by_number)
        visit((cell_t *)entry->value);
}

size_t cells_count(void)
{
    return chunks.by_number.count * CHUNK_CELLS;
}
