/* Reads the few numbers of DWARF that libdw leaves to its callers. Past the end they are 0. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct byte_reader {
    const uint8_t *at, *end;
    bool failed;
};

static inline uint64_t read_fixed(struct byte_reader *reader, size_t size)
{
    uint64_t value = 0;
    if (reader->end - reader->at < (ptrdiff_t)size) {
        reader->failed = true;
        return 0;
    }
    memcpy(&value, reader->at, size);
    reader->at += size;
    return value;
}

static inline uint64_t read_leb128(struct byte_reader *reader)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint64_t byte = read_fixed(reader, 1);
        value |= (byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return value;
}

static inline int64_t read_signed_leb128(struct byte_reader *reader)
{
    const uint8_t *start = reader->at;
    uint64_t value = read_leb128(reader);
    size_t bits = 7 * (reader->at - start);
    bool is_negative = bits && bits < 64 && value >> (bits - 1);
    return (int64_t)(is_negative ? value | UINT64_MAX << bits : value);
}

/* Gives the bytes, or NULL. */
static inline const uint8_t *skip_bytes(struct byte_reader *reader, uint64_t size)
{
    const uint8_t *start = reader->at;
    reader->failed |= size > (uint64_t)(reader->end - start);
    reader->at = reader->failed ? reader->end : start + size;
    return reader->failed ? NULL : start;
}

static inline const char *read_string(struct byte_reader *reader)
{
    size_t length = strnlen((const char *)reader->at, reader->end - reader->at);
    return (const char *)skip_bytes(reader, length + 1) ?: "";
}
