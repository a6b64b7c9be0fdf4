/* A recorded process's connection to the supervisor, which writes the file. Records go through a
 * ring in shared memory, so whatever was appended survives SIGKILL; everything else goes over one
 * socket, whose closing tells the supervisor that the process has ended.
 *
 * Nothing here fails. Once the supervisor is gone or cannot write, every call does nothing and the
 * guest runs on unrecorded. No call raises SIGPIPE or is cut short by a signal. Calls must not
 * overlap. */
#pragma once

#include <signal.h>

#include "replaylog/log.h"
#include "replaylog/numbering.h"

struct feed_ring;

struct feed {
    int socket; /* Its owner may move it to another number between calls. */
    uint32_t process;
    uint64_t monotonic_start; /* CLOCK_MONOTONIC at stamp 0, in microseconds. */
    struct feed_ring *ring;   /* NULL while nothing is being recorded. */
    bool has_segments;        /* Each of which holds its own pages. */
    uint64_t chaos_seed;
    struct record_clock clock;
    /* Kept out of the ring, where a wild guest could reach them. */
    uint64_t capacity, head;
    uint64_t limit;       /* How far `head` may go before another look at the ring. */
    uint64_t bytes_start; /* Of the record that has been started. */
    uint64_t pages_end;
    uint32_t serial;
    bool is_watched, has_left;
};

/* A new close-on-exec socket, for a process that is about to begin; -1 if there is none to be had.
 * Reads no reply, so a forked child may call it on the socket that it shares with its parent. */
int feed_connect(int socket);

/* Announces a process over a socket of its own, which may be -1. Reads `start` from `parent` to
 * `command_size`. */
void feed_begin(struct feed *feed, int socket, const struct log_process *start);
/* For a process that may have entered another time namespace since clock_wall_lead gave that. */
void feed_follow_clock(struct feed *feed, int64_t earlier_lead);
/* Unmaps the ring and closes the socket without a word: what a forked child does with its copy. */
void feed_drop(struct feed *feed);

void feed_append(struct feed *feed, const struct record *record);
/* The same in two steps, which call no library. The first gives the place for the record's bytes,
 * or NULL if there is no room just now. An effect that is started need not be ended. */
uint8_t *feed_start_record(struct feed *feed, const struct record *record);
void feed_end_record(struct feed *feed, const struct record *record);
/* Appends a PAGES effect for one page. */
void feed_append_page(struct feed *feed, uint64_t address, const void *content);
/* How many of the first of these pages have a content that the recording holds already. */
size_t feed_count_known_pages(struct feed *feed, const struct content_hash *hashes, size_t count);
/* Says that what has been appended is enough to replay to the start of block `blocks`. */
void feed_set_blocks(struct feed *feed, uint64_t blocks);
/* Says that an event whose stamp is at least this less 1 is about to be appended; or with 0, that
 * none is. */
void feed_set_stamping(struct feed *feed, uint64_t bound);
void feed_set_threads(struct feed *feed, uint32_t threads);

enum stall_trait {
    STALL_IN_CYCLE = 1 << 0,      /* Some threads wait for each other's mutexes or ends. */
    STALL_AWAITS_SIGNAL = 1 << 1, /* A handler could end it, so it is no deadlock. */
    STALL_AWAITS_END = 1 << 2,    /* The same, for one of the signals that ask it to end. */
    STALL_HAS_ALARM = 1 << 3,     /* The process's own timer will kill it. */
};

/* Says that, as long as the process has no more blocks, each of its threads waits for what only
 * another of them can do. One may have been woken already, unknown to the engine. */
void feed_set_stall(struct feed *feed, unsigned traits);

/* The code of ENDING_EXECUTED if a warning has said why the new program is not recorded. It is for
 * the supervisor only, and does not reach the file. */
#define FEED_LEAVES_WITH_WARNING 1

/* How the process ends if its socket closes now. It begins as ENDING_KILLED. */
void feed_set_ending(struct feed *feed, enum process_ending ending, int32_t code);

struct feed_blob {
    uint32_t id;     /* 0 if it could not be stored, or is empty. */
    uint64_t offset; /* Of the asked `offset` within the blob. */
    bool is_elf;
    bool is_lazy;    /* It is not stored, but left to feed_append_page. */
    bool has_writer; /* It is lazy, and somebody else may have it open for writing. */
};

/* Stores the whole of an ELF file, or that range of another regular file unless it can wait.
 * The content has been copied when this returns. */
struct feed_blob feed_store_file(struct feed *feed, int fd, uint64_t offset, uint64_t length);
/* A close-on-exec descriptor for a copy, which nobody can change, of the first `length` bytes of a
 * program; or -1. */
int feed_copy_program(struct feed *feed, int fd, uint64_t length);
/* A close-on-exec descriptor for the file that was so copied, whatever its name is now; or -1. */
int feed_open_program(struct feed *feed);
/* These serve a process that cannot reach /proc or usample's files.
 * The descriptors are close-on-exec, or -1. Landlock's rules do not cover a file in memory. */
int feed_open_engine(struct feed *feed, bool in_memory);
/* For reading, from O_PATH, if it is an ELF file that anyone may read and execute. */
int feed_reopen_program(struct feed *feed, int fd);
/* As this process sees it, or else as the supervisor does; or empty. The caller frees it. */
char *feed_path_of(struct feed *feed, int fd);
/* Waits until the supervisor has closed the files of processes that have ended. */
void feed_settle(struct feed *feed);
/* The supervisor remembers which stream a descriptor is while it passes through a socket. */
struct passed_descriptor;
void feed_send_stream(struct feed *feed, const struct passed_descriptor *passed);
unsigned feed_receive_stream(struct feed *feed, const struct passed_descriptor *passed);
/* Says that stores may change the file, which its times would not tell. */
void feed_distrust_file(struct feed *feed, int fd);

/* The supervisor keeps a cache image of translations for each program, which is named by its blob.
 */
struct feed_offer {
    uint32_t fragments;      /* In the one that it has. */
    uint32_t missed;         /* That the program's processes have translated since that was made. */
    uint32_t most_bytes;     /* That it would take; 0 if it wants none. */
    uint32_t manifest_worth; /* Of the one that it has left for later recordings. */
};

/* A close-on-exec descriptor, or -1. */
int feed_take_cache_image(struct feed *feed, uint32_t program);
/* Says how many fragments this process has had to translate since it last said so. */
struct feed_offer feed_offer_cache_image(struct feed *feed, uint32_t program, uint32_t translated);
void feed_give_cache_image(struct feed *feed, uint32_t program, uint32_t fragments, int fd);
void feed_give_manifest(struct feed *feed, uint32_t worth, int fd);
/* From here on the supervisor takes none from this process or its descendants, whatever they say.
 */
void feed_confine(struct feed *feed);
/* From here on it gives those of this process and its later descendants to no other process. */
void feed_isolate(struct feed *feed);
/* For a process that has entered a sandbox or become another user. The recording says so before
 * any of its later records. */
void feed_set_apart(struct feed *feed);

/* For a perf-PID.map that the process has opened to write: its /tmp may not be the supervisor's. */
void feed_show_perf_map(struct feed *feed, int fd);

/* The records that come over the socket go here in the stream, however late they come. */
void feed_insert_state(struct feed *feed, int socket);

enum feed_wish {
    FEED_WISH_NONE,
    FEED_WISH_SEGMENT,
    FEED_WISH_REAPING, /* Of the fork that has sent a state's pages. */
};

/* What the supervisor has wished since the last call. */
enum feed_wish feed_take_wish(struct feed *feed);
/* Begins a state that is no part of the stream, but can stand for all of it so far. That goes on
 * to feed_insert_state or feed_end_state, and the next record must then be its RESUMED. */
void feed_begin_segment(struct feed *feed, const struct record *start);
void feed_end_state(struct feed *feed, bool is_whole);
/* Waits until the last stretch has been written to the file, or has failed to be. */
bool feed_save(struct feed *feed, int fd);

/* Shown to the user and kept in the recording, once for each distinct text and process. */
void feed_warn(struct feed *feed, const char *text);
/* Ends this process's recording here, for the reason given, and makes the whole incomplete. */
void feed_abandon(struct feed *feed, const char *reason);

/* Has the kernel send the process this signal, with SI_SIGIO, when the feed may have been
 * dismissed: the supervisor wants the stream to end, or nothing is being recorded any more. */
#define FEED_NOTICE_SIGNAL SIGFPE
void feed_watch(struct feed *feed);
void feed_unwatch(struct feed *feed);
bool feed_is_dismissed(const struct feed *feed);
/* Sends such a signal to a thread, or with 0 to the process. */
void feed_signal(int32_t tid);
/* Ends the stream, as that of a process that runs on. It can still warn, and ask for files. */
void feed_leave(struct feed *feed);
