/* What the recorder knows of the guest's descriptors: which of them are the standard output and
 * error that the recording inherited. It also keeps the feed's socket out of the guest's sight and
 * reach. Threads share a table or have their own, as they do the kernel's. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct descriptors;

/* From what descriptors_describe gave before exec; "1=1,2=2" in the first process. */
struct descriptors *descriptors_create(const char *description);
/* For a thread that does not share the kernel's table, such as a vfork child. */
struct descriptors *descriptors_copy(const struct descriptors *table);
struct descriptors *descriptors_share(struct descriptors *table);
void descriptors_release(struct descriptors *table);

/* Makes it the table that the calls below and the handlers use, and points the feed at its socket.
 * Called whenever the turn passes to another thread, which may replace `*table` by unsharing. */
void descriptors_select(struct descriptors **table);

/* The descriptors that are such streams and will survive exec. No spaces. The caller frees it. */
char *descriptors_describe(void);
/* Moves the feed's new socket to a number out of the guest's way, close-on-exec, and returns it.
 * -1 stays -1. It becomes the socket of the selected table, and of any that is created later. */
int descriptors_adopt_socket(int socket);

/* Moves a descriptor of the recorder's from the numbers that the guest gets next. Returns the new
 * number, or the old one if no other is free. */
int descriptors_move_aside(int fd);

/* 1 or 2 for those streams, otherwise 0. */
unsigned descriptors_stream(int fd);

/* No process has this open. The kernel is given it in place of the feed's socket. */
#define CLOSED_DESCRIPTOR INT_MAX

/* An open file of /proc whose content the engine gives in place of the kernel. */
struct served_file {
    unsigned references;
    char *(*generate)(int fd, size_t *size);
    char *content; /* Made anew by each read at position 0. */
    size_t size;
    uint64_t position;
};

/* How many descriptors name an io_uring. See record/async/ring.h. */
struct ring_users {
    unsigned count;
};

/* All zero for an ordinary descriptor, and for a closed one. */
struct descriptor {
    uint8_t stream;
    bool is_direct;             /* O_DIRECT: a read fills whole blocks, whatever its result says. */
    int memory_owner;           /* The process whose /proc/PID/mem it is, if that was the opener. */
    int named_thread;           /* The thread whose /proc/PID/task/TID/comm it is. */
    uint64_t memory_table;      /* For that of any recorded process: see calls/remote_memory.h. */
    uint64_t unmapped;          /* See record/calls/file_changes.c. */
    struct served_file *served; /* A counted reference. */
    struct ring_users *ring;
};

const struct descriptor *descriptors_find(int fd);
/* Light. Whether it is all zero. */
bool descriptors_is_blank(int fd);
/* All from here on are ordinary. */
int descriptors_end(void);
/* For a descriptor that is open. The pointer lasts until the next change. */
struct descriptor *descriptors_edit(int fd);
/* Follow what the kernel has done. */
void descriptors_duplicated(int from, int to);
void descriptors_closed(unsigned first, unsigned last);
void descriptors_unshared(void);

/* Whether the process has ever taken a lease on a file. */
void descriptors_note_lease(void);
bool descriptors_saw_lease(void);

/* The number of the feed's socket, or -1. */
int descriptors_socket(void);
int descriptors_socket_of(const struct descriptors *table);
/* Moves the socket to another number. False if none is free. */
bool descriptors_move_socket(void);

static inline bool descriptors_is_hidden(uint64_t argument)
{
    return (int)argument >= 0 && (int)argument == descriptors_socket();
}
