/* What a feed and the supervisor say to each other: the ring in shared memory, and the messages on
 * their SOCK_SEQPACKET socket. Both ends are always of the same build. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#define RING_GUARD 0x676e69722d636572ULL

/* Positions count bytes from the start of the stream. The size of `data` is a power of two. */
struct feed_ring {
    _Atomic uint64_t guard;     /* RING_GUARD, unless the guest has written over the ring. */
    _Atomic uint64_t head;      /* How far the feed has written. */
    _Atomic uint64_t pages_end; /* Of the latest ring_page and its content, or 0. */
    _Atomic uint64_t blocks;
    _Atomic uint64_t stamping; /* See feed_set_stamping. */
    _Atomic uint32_t threads, ending;
    _Atomic int32_t ending_code;
    _Atomic uint32_t wish; /* An enum feed_wish, from the supervisor. */
    _Atomic uint64_t user_time, system_time;
    _Atomic uint64_t stall_blocks; /* See feed_set_stall, as for the next. */
    _Atomic uint32_t stall;
    _Alignas(64) _Atomic uint64_t tail; /* How far the supervisor has read. */
    _Atomic uint32_t is_dismissed;      /* It then also sends a reply that nobody has asked for. */
    _Alignas(64) uint8_t data[];
};

/* Stands between two records, and is followed by the page's content. The supervisor stores that
 * apart, and puts a PAGES record in the place of both. */
struct ring_page {
    uint64_t previous_end; /* As `pages_end` was before. */
    uint64_t address;
};

enum feed_request_kind {
    FEED_CONNECT, /* Brings the other end of a new socket, or nothing if none could be made. */
    FEED_TEXT,    /* Its text goes before that of the next request that has one. */
    FEED_BEGIN,   /* The text is the executable's path and the command. */
    FEED_DRAIN,
    FEED_STORE, /* Brings the file, as does the next. */
    FEED_DISTRUST,
    FEED_COPY,    /* Brings a program, and its reply a copy. */
    FEED_PROGRAM, /* Its reply brings the file of the last such request, or of the parent's. */
    FEED_ENGINE,  /* Its reply brings the engine's file, and that of the next a copy in memory. */
    FEED_ENGINE_COPY,
    FEED_NAME,   /* Brings a file, whose path follows the reply. */
    FEED_REOPEN, /* Brings a program that was opened with O_PATH, and its reply one to read. */
    FEED_SETTLE, /* Asks whether the files of all processes that have ended are closed. */
    FEED_SEND_STREAM,
    FEED_RECEIVE_STREAM,
    FEED_COUNT_KNOWN_PAGES, /* The text is their hashes. */
    FEED_WARN,
    FEED_ABANDON,
    FEED_TAKE_CACHE_IMAGE, /* Its reply brings the image, if there is one. */
    FEED_OFFER_CACHE_IMAGE,
    FEED_GIVE_CACHE_IMAGE, /* Brings it. */
    FEED_GIVE_MANIFEST,    /* Brings it. */
    FEED_CONFINE,
    FEED_ISOLATE,
    FEED_SET_APART,
    FEED_PERF_MAP, /* Brings it. */
    FEED_STATE,    /* Brings a socket, on which each message is a record, and the last a mark. */
    FEED_SEGMENT,
    FEED_STATE_END, /* In place of FEED_STATE, where the pages have come through the ring. */
    FEED_SAVE,      /* Brings the file. */
};

/* One that a process sends through a socket. */
struct passed_descriptor {
    uint64_t device, inode;
    uint32_t access_mode;
    uint32_t stream; /* 1 or 2 for a copy of that standard stream, otherwise 0. */
};

#define FEED_STATE_MARK_SIZE 1
#define FEED_MAX_TEXT (32UL << 10)

/* A message is a request and then its text. */
struct feed_request {
    uint32_t kind;
    uint32_t serial; /* For the reply to repeat; 0 if none is wanted. */
    union {
        struct {
            uint64_t parent_time;
            uint32_t parent, origin;
            int32_t pid;
        } begin;
        struct {
            uint64_t offset, length;
        } store;
        struct passed_descriptor passed;
        uint64_t first_block;
        uint32_t is_whole;
        struct {
            uint32_t program, fragments;
        } image;
    };
};

struct feed_reply {
    uint32_t serial;
    uint32_t is_recording; /* If not, the feed gives up its ring. */
    union {
        struct { /* Brings the ring. */
            uint64_t monotonic_start;
            int64_t wall_lead; /* The supervisor's clock_wall_lead. */
            uint64_t chaos_seed;
            uint32_t process, capacity, has_segments;
        } begin;
        struct {
            uint64_t offset;
            uint32_t blob, is_elf, is_lazy, has_writer;
        } store;
        struct {
            uint32_t fragments, missed, most_bytes, manifest_worth;
        } offer;
        uint32_t stream, is_unsettled, known_pages, is_saved;
    };
};

/* Sends one message, and with it `fd` unless that is -1. Neither call raises SIGPIPE or is cut
 * short by a signal. */
bool channel_send(int socket, struct iovec head, struct iovec text, int fd, int flags);
/* Returns the message's size, 0 if the other end has closed, or -1. `*fd` is the descriptor that
 * came with it, close-on-exec, or -1. */
ssize_t channel_receive(int socket, struct iovec buffer, int *fd, int flags);
