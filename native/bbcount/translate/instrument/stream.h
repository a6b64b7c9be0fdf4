/* The stream of the code that a replay runs, for analyses. Translated code appends a record for
 * each *piece* that it runs, and a consumer takes the records in batches.
 *
 * The stream is exact. Every instruction that completes is in one record, once, with a `rep` prefix
 * too; one that faults is in none. How blocks are cut into pieces depends on the translator, so
 * pieces may overlap, and nothing but totals by instruction should reach the user.
 *
 * A batch is one thread's, and no event falls inside it: whatever ran has been delivered before the
 * replay applies an event or returns to its caller. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "bbcount/guest/memory.h"
#include "support/error.h"

/* A piece's last instruction. All but the first end the block. */
enum piece_ending {
    PIECE_GOES_ON,
    PIECE_BRANCH, /* Conditional: jcc, loop or jrcxz. */
    PIECE_JUMP,
    PIECE_SYSCALL,
    PIECE_OTHER, /* A trap such as int3, iret, or a far transfer. */
    PIECE_INDIRECT_JUMP,
    PIECE_CALL,
    PIECE_INDIRECT_CALL,
    PIECE_RETURN,
};

/* A memory operand, implicit ones included. Prefetches and hints are none. */
struct piece_access {
    uint16_t size; /* 0 if it varies, as with rep, masks, gathers and xsave: see stream_spans. */
    uint8_t kind;  /* enum access_kind */
    uint8_t instruction; /* Its index in the piece. */
};

/* Consecutive instructions. Other bytes at the address, or those of another file, make another
 * piece. Its arrays stay where they are. */
struct piece {
    uint64_t address;
    const uint8_t *lengths;              /* Of each instruction. */
    const struct piece_access *accesses; /* In order. None with STREAM_PIECES. */
    uint16_t size;
    uint8_t instruction_count; /* At least 1. */
    uint8_t access_count;
    uint8_t ending; /* enum piece_ending */
};

#define ENDING_BITS 4

struct __attribute__((packed, aligned(4))) stream_record {
    uint64_t stack_pointer; /* Before its first instruction; so the next record has that after. */
    union {
        struct {
            uint32_t ending : ENDING_BITS; /* The piece's. */
            uint32_t piece : 32 - ENDING_BITS;
        };
        uint32_t word;
    };
};

/* A pointer into an array by piece, from a record's word, which is all but an offset. */
#define STREAM_BY_PIECE(items, word)                                                           \
    ({                                                                                         \
        _Static_assert(sizeof(*(items)) % (1 << ENDING_BITS) == 0, "");                        \
        uint64_t offset = (word) & -(1U << ENDING_BITS);                                       \
        (__typeof__(&*(items)))((char *)(items) + offset * (sizeof(*(items)) >> ENDING_BITS)); \
    })

/* Pieces that ran in a row, within one region and with only direct jumps between them. A piece that
 * is not wholly in a region is alone in its stretch. A stretch may also end anywhere else, and then
 * its `last` may be an earlier one of its pieces. Before a batch's first is one with no
 * instructions. */
struct stream_stretch {
    struct stream_record first;
    union {
        struct stream_record last; /* Without its stack pointer. */
        struct {
            uint32_t instructions; /* From the start of the batch to the end of the stretch. */
            uint32_t jump_stack_pointer; /* Before `last`, if that ends in an indirect jump. */
        };
    };
};

/* A *tally* is a piece's number, whether it ends its block, and how many instructions it has. */
#define TALLY_ENDS_BLOCK 64
#define TALLY_PIECE_SHIFT 7

static inline uint32_t tally_of(uint32_t number, const struct piece *piece)
{
    return number << TALLY_PIECE_SHIFT | (piece->ending != PIECE_GOES_ON ? TALLY_ENDS_BLOCK : 0) |
           piece->instruction_count;
}

/* The forms of the stream. Each of the last three serves in place of any before it. */
enum stream_detail {
    STREAM_OFF,
    STREAM_TALLIES,   /* No records, but a tally for each piece. */
    STREAM_STRETCHES, /* The records are the two halves of each struct stream_stretch. */
    STREAM_PIECES,
    STREAM_REPEATS, /* As the next, for pieces with a `rep` prefix. The others list no accesses. */
    STREAM_ACCESSES
};

/* `count` elements of `size` bytes, from `address` upwards, that were touched in that order unless
 * `downwards`. */
struct span {
    uint64_t address, count;
    uint16_t size;
    uint8_t kind; /* enum access_kind */
    bool downwards;
};

/* What a note_taker saw, just before a record. That one starts a piece, and a stretch too. */
struct stream_note {
    uint32_t record; /* Its index, which may be the batch's count. */
    uint32_t content[7];
};

/* Valid only while the consumer runs, unless it calls stream_keep. */
struct stream_batch {
    enum stream_detail detail;
    /* One more record follows the last, with only its stack pointer. */
    const struct stream_record *records;
    size_t count;  /* At least 1. */
    uint64_t time; /* Of the block that the first record is in. */
    uint64_t
        next_pc; /* Where the last record led, even if a signal or another thread comes first. */

    /* By number. Numbers count up from 0 and last as long as the replay. */
    const struct piece *pieces;
    size_t piece_count;

    /* A word for each access of each record in turn: its address, with the segment's base, unless
     * its size varies. */
    const uint64_t *addresses;
    const struct span *spans;
    size_t span_count;

    const struct stream_note *notes;
    size_t note_count;
};

/* Where the guest went from a record: this tells whether a branch was taken, and whom a call
 * called.
 */
static inline uint64_t stream_destination(const struct stream_batch *batch, size_t index)
{
    return index + 1 < batch->count ? batch->pieces[batch->records[index + 1].piece].address
                                    : batch->next_pc;
}

/* All that an instruction touched, from the word of its one access whose size varies. */
static inline const struct span *stream_spans(const struct stream_batch *batch, uint64_t word,
                                              size_t *count)
{
    *count = (uint32_t)word;
    return batch->spans + (word >> 32);
}

/* As `piece_count` in the next batch, so far. */
size_t stream_piece_count(void);

/* For a batch of any form but STREAM_STRETCHES. They last until the next call. */
const uint32_t *stream_tallies(const struct stream_batch *batch);

/* Code within which the consumer of stretches need not know what ran. It may be empty. */
struct code_region {
    uint64_t start, end;
};

/* Ordinary code, which is asked as the address is translated. Unless the code there `is_busy`, a
 * region is not worth much trouble. */
typedef struct code_region region_finder(uint64_t address, bool is_busy);

void stream_find_regions(region_finder *finder);

/* Ordinary code, which may use any library. The guest is as the batch left it, but for a system
 * call or an input such as rdtsc, which is delivered just before it takes effect. The consumer may
 * look at the guest, and must not run it, or start or stop the stream. */
typedef void stream_consumer(const struct stream_batch *batch);

#define STREAM_MOST_KEPT 8

/* For the consumer: asks that the arrays of its batch stay valid, for any thread, until it has
 * returned from STREAM_MOST_KEPT more batches or from `recall`. That comes before any batch that
 * cannot be kept, and before the replay applies an event or returns. Says whether they will. */
bool stream_keep(void (*recall)(void));

/* Looks at the guest at chosen addresses, without ending the batch. The same arrival may be noted
 * twice. */
struct note_taker {
    /* Light. Fills in the content, or else gives false. */
    bool (*take)(uint64_t stack_pointer, void *content);
    /* Ordinary code, in place of a note that was not taken. All that ran has been delivered. */
    void (*stop)(void);
};

/* There is one taker for all addresses. NULL ends the notes at this one. */
void stream_note_at(uint64_t address, const struct note_taker *taker);

/* These two may be called whenever the replay is stopped. Each drops all translations, so they are
 * for the ends of a range. There is one consumer, and the detail only rises until the stop. */
struct error *stream_start(enum stream_detail detail, stream_consumer *consumer);
void stream_stop(void);
