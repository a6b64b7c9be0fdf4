/* Finds where `rep movs` and `rep stos` move many bytes, each in what counts as part of one block.
 * It sends sample points whose weights are bytes: one for every BYTES_PER_POINT, or fewer. */
#include "analyses/analysis.h"
#include "analyses/probes.h"
#include "exchange/schedule_walk.h"

#define BYTES_PER_POINT (256UL << 10)
/* More than this cannot be mapped, so the instruction faults before it is done. */
#define MOST_REPETITIONS (1UL << 36)
#define MOST_BYTES (1UL << 62)

#define PREFIX_REP 0xf3
#define REX_W 0x48
/* For bytes. The next opcode is for wider elements. */
#define OPCODE_MOVS 0xa4
#define OPCODE_STOS 0xaa

static struct {
    uint64_t moved;
    struct schedule_walk walk;
} repeats;

static void on_repeat(void *element_size, const struct registers *registers)
{
    if (!analysis_selects_running() || registers->rcx > MOST_REPETITIONS)
        return;
    repeats.moved += registers->rcx * (uintptr_t)element_size;
    uint64_t bytes = schedule_walk_take_all(&repeats.walk, repeats.moved);
    if (bytes)
        SEND_ROW(sample_point, {replay_position().time, registers->rip, bytes, POINT_RUNNING});
}

/* For the bytes after a `rep` prefix; 0 unless they copy or fill. */
static uintptr_t element_size(const uint8_t *code)
{
    bool is_wide = code[0] == REX_W;
    uint8_t opcode = code[is_wide];
    if ((opcode & ~1) != OPCODE_MOVS && (opcode & ~1) != OPCODE_STOS)
        return 0;
    if (opcode == OPCODE_MOVS || opcode == OPCODE_STOS)
        return sizeof(uint8_t);
    return is_wide ? sizeof(uint64_t) : sizeof(uint32_t);
}

/* Bytes that only look like such an instruction are never run as one, so their probe is harmless.
 */
static void probe_module(struct loaded_module *module)
{
    ARRAY_FOR_EACH(segment, &module->file->segments) {
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        size_t size = segment->p_filesz;
        const uint8_t *code = elf_file_bytes_at(module->file, segment->p_vaddr, &size);
        if (!code || size < 2)
            continue;
        const uint8_t *end = code + size - 2;
        for (const uint8_t *at = code; (at = memchr(at, PREFIX_REP, end - at)); at++) {
            uintptr_t bytes = element_size(at + 1);
            if (bytes)
                probe_add(module->bias + segment->p_vaddr + (at - code), on_repeat, (void *)bytes);
        }
    }
}

static void start(void)
{
    schedule_walk_start(&repeats.walk,
                        &(struct schedule){1, MOST_BYTES, .slices = MOST_BYTES / BYTES_PER_POINT},
                        0);
}

const struct analysis repeat_points_analysis = {
    .on_module_loaded = probe_module,
    .on_range_start = start,
    .prepare_renewal = analysis_keeps_nothing,
};
