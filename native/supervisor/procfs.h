/* What /proc says about other processes. Any of them may vanish or be off limits. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

struct process_status {
    char state; /* T if it is stopped. */
    pid_t parent;
};

bool process_status_read(pid_t pid, struct process_status *out);

struct maps {
    FILE *file;
    char *line;
    size_t capacity;
};

struct shared_mapping {
    dev_t device;
    ino_t inode;
    bool writable;
    const char *name; /* Lasts until the next one is read. */
};

/* Close it in either case. */
bool maps_open(pid_t pid, struct maps *out);
bool maps_next_shared(struct maps *maps, struct shared_mapping *out);
void maps_close(struct maps *maps);

#define AUTO_MAPS __attribute__((cleanup(maps_close)))
