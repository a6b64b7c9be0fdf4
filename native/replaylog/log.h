/* Reads a recording. Opening reads only the chunk headers and the small chunks; everything is
 * checked against its checksum before use. A file that was cut short opens up to its last whole
 * chunk, and every process and blob that is listed can be read in full up to its `blocks`.
 * Only pread touches the descriptor, so a forked copy of a reader goes on independently. */
#pragma once

#include "replaylog/records.h"

#define LOG_FORMAT 2

enum process_origin {
    PROCESS_EXECUTED,
    PROCESS_FORKED,
    PROCESS_MIDWAY, /* Its stream starts with a saved state. What came before is not recorded. */
};

enum process_ending {
    ENDING_CUT_SHORT,    /* The recording stops before the process did. */
    ENDING_EXITED,       /* The code is its exit status. */
    ENDING_SIGNALLED,    /* The code is the signal. */
    ENDING_EXECUTED,     /* It became another process. */
    ENDING_KILLED,       /* It vanished without notice, as after SIGKILL. */
    ENDING_LEFT_RUNNING, /* It ran on after the part that was to be recorded. */
};

/* In microseconds, since the pid began: an exec does not reset them. Both are 0 if unknown. */
struct processor_time {
    uint64_t user, system;
};

struct log_process {
    uint32_t id;     /* From 1, in order of start. */
    uint32_t parent; /* The process that forked or executed it; 0 for the first. */
    enum process_origin origin;
    bool was_forked;        /* As against executed, whether or not it is recorded from there. */
    uint64_t parent_time;   /* The time of that call in the parent. */
    int32_t pid;            /* As it saw it, in its PID namespace. */
    int32_t outer_pid;      /* As `usample record` saw it. */
    const char *executable; /* The ELF file that runs: for a script, its interpreter. */
    const char *command;    /* The arguments, each ending in a null byte. */
    size_t command_size;

    uint64_t first_block; /* 1, unless it starts midway. */
    uint64_t blocks;      /* The recorded range is [first_block - blocks]; 0 if it has no block. */
    uint32_t threads;     /* How many it ever had. */
    enum process_ending ending;
    int32_t ending_code;
    struct processor_time used;
    uint64_t ended_at;      /* The stamp at which it was found to be gone, or 0. */
    uint64_t stored_size;   /* Of its stream in the file. */
    uint32_t perf_map_blob; /* The perf-PID.map that it wrote, or 0. */
    uint32_t jitdump_blob;  /* The jit-PID.dump that it mapped, as it was in the end; or 0. */
    bool is_chaotic;        /* It was recorded with --chaos, and this seed. */
    uint64_t chaos_seed;
    uint64_t deadlock_time; /* The block after which all its threads waited for each other, or 0. */

    uint64_t unchecked_blocks; /* That it ran after `blocks`: see log_drop_unchecked_tail. */
};

/* A whole ELF file, or another file or part of one that names come from. Numbered from 1. */
struct log_blob {
    uint64_t size;
    bool is_elf;
};

struct log_warning {
    uint32_t process; /* 0 if it concerns the whole recording. */
    const char *text;
};

struct log_contents {
    uint32_t format;
    bool complete;
    bool is_excerpt;     /* Parts of the run were left out on purpose, perhaps whole processes. */
    bool is_guarded;     /* It was made with --guard-heap. */
    bool has_only_peers; /* So far, it is known that none entered a sandbox or changed its user. */
    uint64_t started_at; /* Microseconds since 1970, at stamp 0. */
    uint64_t file_size, blobs_stored_size;
    bool is_growing;        /* See replaylog/growth.h. */
    uint64_t settled_stamp; /* No event that is yet to be appended has an earlier one. */
    uint64_t total_blocks;
    /* Process n is at index n - 1, and so is blob n. */
    const struct log_process *const *processes;
    size_t process_count;
    const struct log_blob *blobs;
    size_t blob_count;
    const struct log_warning *warnings;
    size_t warning_count;
};

struct log;

struct error *log_open(const char *path, struct log **out);
/* Takes the descriptor over, on failure too. `name` is for messages. */
struct error *log_open_descriptor(int fd, const char *name, struct log **out);
void log_close(struct log *log);
int log_descriptor(const struct log *log);
const struct log_contents *log_contents(const struct log *log);
/* NULL if there is none. It lasts as long as the log, and is kept up to date. */
const struct log_process *log_process(const struct log *log, uint32_t id);
/* Takes in the whole chunks that were appended since. The lists in the contents may move, but no
 * process does. After a failure, what came before it can still be read. */
struct error *log_extend(struct log *log);
/* The same for a reader that has been told the file's size. */
struct error *log_extend_to(struct log *log, uint64_t size);

/* Ends the recorded range of a process that was killed or cut short at its last check. In format 1
 * that takes all the events of such a process. */
void log_drop_unchecked_tail(struct log *log, uint32_t process);
/* The same, for a reader that has been told where that is. */
void log_shorten(struct log *log, uint32_t process, uint64_t blocks);

/* An unknown blob, or a range past its end, is an error. */
struct error *log_read_blob(struct log *log, uint32_t blob, uint64_t offset, void *buffer,
                            size_t size);

/* The same, for megabytes, on several threads. Not in a replay. */
struct error *log_read_blob_in_parallel(struct log *log, uint32_t blob, uint64_t offset,
                                        void *buffer, size_t size);

/* The same for a piece. */
struct error *log_read_piece(struct log *log, uint64_t piece, uint64_t offset, void *buffer,
                             size_t size);

/* The stamp of a process's first event, or 0 if that cannot be read. */
uint64_t log_start_stamp(struct log *log, uint32_t process);
