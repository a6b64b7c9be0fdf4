#include "bbcount/translate/instrument/records.h"

#include "bbcount/translate/instrument/buffers.h"
#include "bbcount/translate/instrument/encoding.h"
#include "bbcount/translate/instrument/pieces.h"

/* From the cursor, into the stretch before it. */
#define BEHIND(member) \
    ((int64_t)offsetof(struct stream_stretch, member) - (int64_t)sizeof(struct stream_stretch))
#define WORD_OFFSET offsetof(struct stream_record, word)

static struct {
    struct written_fragment fragment;
    struct code_region region; /* Empty unless its direct exits can be quiet. */
} latest;

static uint32_t word_of(uint32_t number, const struct piece *piece)
{
    return (struct stream_record){.ending = piece->ending, .piece = number}.word;
}

static void store_word(struct translation *out, int64_t offset, uint32_t word)
{
    emit_with_memory(out, WIDTH_32, OPCODE_STORE_CONSTANT, 0, based_on(RECORD_CURSOR, offset));
    emit_u32(out, word);
}

static void advance(struct translation *out, enum guest_register cursor, size_t bytes)
{
    emit_with_memory(out, WIDTH_64, OPCODE_LEA, cursor, based_on(cursor, (int64_t)bytes));
}

/* The second store is the one that reaches the guard. */
static void store_record(struct translator *translator, uint32_t word)
{
    emit_with_memory(translator->out, WIDTH_64, OPCODE_STORE, GUEST_RSP,
                     based_on(RECORD_CURSOR, 0));
    mark(translator);
    store_word(translator->out, WORD_OFFSET, word);
}

static bool holds(struct code_region region, uint64_t address)
{
    return address >= region.start && address < region.end;
}

/* What is known of regions grows, so only the first translation asks. A block that goes on in
 * another fragment ends its stretch, which bounds the instructions of a batch. */
static void settle_stretch(struct fragment_spec *spec, const struct piece *piece, uint64_t target)
{
    struct code_region region =
        buffers_region_at(piece->address, spec->splits_indirect || spec->pairs_calls);
    uint64_t end = piece->address + piece->size;
    bool is_within = holds(region, end - 1);
    bool is_direct = piece->ending == PIECE_BRANCH || piece->ending == PIECE_JUMP;
    latest.region =
        is_within && (is_direct || spec->before_indirect) ? region : (struct code_region){0};
    spec->starts_stretch =
        spec->entry.mode != ENTRY_QUIET || !is_within || translation_has_note(piece->address);
    spec->may_end_stretch = (is_direct && !holds(latest.region, target)) ||
                            (piece->ending != PIECE_JUMP && !holds(latest.region, end));
}

static void write_stretch(struct translator *translator, uint32_t word, const struct piece *piece)
{
    struct translation *out = translator->out;
    if (out->spec.starts_stretch) {
        emit_with_memory(out, WIDTH_32, OPCODE_STORE, INSTRUCTION_COUNTER,
                         based_on(RECORD_CURSOR, BEHIND(instructions)));
        store_record(translator, word);
        advance(out, RECORD_CURSOR, sizeof(struct stream_stretch));
    }
    if (out->spec.starts_stretch || out->spec.may_end_stretch)
        store_word(out, BEHIND(last) + (int64_t)WORD_OFFSET, word);
    if (piece->ending == PIECE_INDIRECT_JUMP)
        emit_with_memory(out, WIDTH_32, OPCODE_STORE, GUEST_RSP,
                         based_on(RECORD_CURSOR, BEHIND(jump_stack_pointer)));
    advance(out, INSTRUCTION_COUNTER, piece->instruction_count);
}

void records_write(struct translator *translator, uint32_t number, uint64_t target)
{
    struct translation *out = translator->out;
    const struct piece *piece = pieces_get(number);
    latest.fragment = (struct written_fragment){number, true};
    if (buffers_state() == STREAM_STRETCHES) {
        if (!out->is_retraced)
            settle_stretch(&out->spec, piece, target);
        latest.fragment.has_record = out->spec.starts_stretch;
        write_stretch(translator, word_of(number, piece), piece);
    } else if (buffers_state() == STREAM_TALLIES) {
        mark(translator);
        store_word(out, 0, tally_of(number, piece));
        advance(out, RECORD_CURSOR, sizeof(uint32_t));
    } else {
        store_record(translator, word_of(number, piece));
        advance(out, RECORD_CURSOR, sizeof(struct stream_record));
        if (piece->access_count > 0)
            advance(out, ADDRESS_CURSOR, piece->access_count * sizeof(uint64_t));
    }
}

void records_finish(struct translation *out)
{
    struct code_region region = TAKE(latest.region, (struct code_region){0});
    for (struct translated_exit *exit = out->exits; exit < out->exits + out->exit_count; exit++)
        if (exit->kind == EXIT_DIRECT && exit->to.mode == ENTRY_LINKED &&
            holds(region, exit->to.pc))
            exit->to.mode = ENTRY_QUIET;
}

struct written_fragment records_latest(void)
{
    return latest.fragment;
}
