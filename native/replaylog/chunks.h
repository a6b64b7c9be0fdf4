/* The layout of the file, which only its reader and writer see: a header and then chunks, each a
 * chunk header and a payload. Numbers are little-endian. docs/format.md describes the whole. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

#define FILE_MAGIC "\x89UREC\r\n\x1a"

/* Every format keeps these 32 bytes, so that a newer file can be told from a damaged one. */
struct file_header {
    char magic[8];
    uint32_t format;
    uint32_t salt; /* Random. */
    uint64_t started_at;
    uint64_t check;
};

enum chunk_kind {
    CHUNK_PROCESS = 1, /* A struct process_payload, the executable's path and the command. */
    CHUNK_STREAM,      /* The next bytes of a process's records. */
    CHUNK_ENDING,      /* A struct ending_payload. */
    CHUNK_PIECE,       /* Content for blobs, or pages of lazy mappings. */
    CHUNK_BLOB,        /* A struct blob_payload. */
    CHUNK_WARNING,     /* A text. */
    CHUNK_COMPLETE,    /* Empty. The last chunk of a recording that lacks nothing. */
    CHUNK_NEEDS,       /* A struct needs_payload. The first chunk, from format 2 on. */
    CHUNK_MIDWAY,      /* A struct midway_payload, and then the payload of a CHUNK_PROCESS. */
};

/* A reader passes over a chunk whose kind it does not know, if the kind has this bit. */
#define CHUNK_OPTIONAL 0x80000000U
/* A struct pack_payload, straight after the blob that it names. */
#define CHUNK_PACK (CHUNK_OPTIONAL | 1)
/* A stamp, before which all events of all processes are in the chunks before this one. */
#define CHUNK_SETTLED (CHUNK_OPTIONAL | 8)
/* Empty. See log_contents.is_guarded. */
#define CHUNK_GUARDED (CHUNK_OPTIONAL | 16)
/* Both empty. All processes are peers up to the second, which comes before any record of what a
 * process did once it was set apart. See log_contents.has_only_peers. */
#define CHUNK_PEERS (CHUNK_OPTIONAL | 17)
#define CHUNK_APART (CHUNK_OPTIONAL | 18)

struct chunk_header {
    uint32_t kind;
    uint32_t process;     /* Of a stream, ending or warning. */
    uint32_t size;        /* Of the payload. */
    uint32_t stored_size; /* Less than `size` if the payload is stored as a zstd frame. */
    uint64_t payload_check;
    uint64_t blocks; /* In a stream chunk, how far the process has come; likewise `threads`. */
    uint32_t threads;
    uint32_t check;
};

#define STREAM_CHUNK_MAX_SIZE (1UL << 20)
/* Of every piece but a blob's last. */
#define PIECE_SIZE (256UL << 10)
/* Of the other chunks, which are never compressed. Linux limits a command to 6 MB. */
#define PLAIN_CHUNK_MAX_SIZE (8UL << 20)

/* What it takes to read the recording. */
struct needs_payload {
    uint64_t features; /* A bit for each addition that no reader may pass over. */
    uint32_t machine;  /* As in ELF. */
} __attribute__((packed));

#define FEATURE_EXCERPT 1UL /* See log_contents.is_excerpt. */
#define KNOWN_FEATURES FEATURE_EXCERPT

struct process_payload {
    uint32_t parent, origin;
    uint64_t parent_time;
    int32_t pid;
    uint32_t executable_size; /* With its null byte. */
    char texts[];
};

struct midway_payload {
    uint64_t first_block;
};

struct ending_payload {
    uint32_t ending;
    int32_t code;
    uint32_t perf_map_blob;
    /* The payload may end here. */
    uint64_t user_time, system_time, ended_at;
    uint32_t jitdump_blob;
    int32_t outer_pid;
    /* These are left out if all are 0. */
    uint32_t is_chaotic;
    uint64_t chaos_seed, deadlock_time;
} __attribute__((packed));

struct blob_payload {
    uint32_t is_elf;
    uint32_t pieces[]; /* Numbered from 1 in the order of their chunks. */
};

/* The blob holds files one after another, and from `table_offset` to its end their entries. */
struct pack_payload {
    uint64_t table_offset;
    uint32_t blob;
} __attribute__((packed));

struct pack_entry {
    uint64_t offset, size;
    uint32_t kind;
    uint32_t name_size; /* With its null byte. The name follows. */
};

_Static_assert(sizeof(struct file_header) == 32 && sizeof(struct chunk_header) == 40 &&
                   sizeof(struct process_payload) == 24 && sizeof(struct ending_payload) == 64,
               "no padding");

static inline uint64_t file_header_check(const struct file_header *header)
{
    return XXH3_64bits(header, offsetof(struct file_header, check));
}

/* The seed ties a chunk to its file and its place, so that no splice goes unnoticed. */
static inline uint32_t chunk_header_check(const struct chunk_header *header, uint64_t file_check,
                                          uint64_t offset)
{
    return XXH3_64bits_withSeed(header, offsetof(struct chunk_header, check), file_check + offset);
}

static inline uint64_t payload_check(const void *stored, size_t stored_size)
{
    return XXH3_64bits(stored, stored_size);
}
