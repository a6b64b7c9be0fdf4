/* Watches the files that recorded processes map shared, and warns when another process, recorded
 * or not, maps one too and either can write it: what the other stores there is in no log.
 * Outsiders are found by reading every /proc/PID/maps, in a small share of the time at most.
 * It also warns of a file that calls changed while it was mapped by a process that made none. */
#pragma once

#include "supervisor/notes.h"

struct shared_file;

struct sharing {
    struct notes *notes;
    int changes; /* An inotify descriptor, which reports calls but not stores; or -1. */
    ARRAY(struct shared_file) files;
    struct map recorded_pids; /* To the id of the process that runs there. */
    bool has_unseen;          /* Some file has not been through a scan yet. */
    uint64_t last_scan, last_scan_duration;
};

void sharing_start(struct sharing *sharing, struct notes *notes);
void sharing_begin_process(struct sharing *sharing, const struct log_process *process);
void sharing_end_process(struct sharing *sharing, const struct log_process *process);
/* Compares it with the mappings of recorded processes at once. */
void sharing_add(struct sharing *sharing, const struct log_process *process, int fd, bool writable);
/* As feed_write_shared_file. */
void sharing_add_own_write(struct sharing *sharing, uint32_t process, uint64_t device,
                           uint64_t inode);
/* For when `changes` is readable. */
void sharing_read_changes(struct sharing *sharing);
/* Looks for outsiders, if that is due. Cheap otherwise. */
void sharing_scan(struct sharing *sharing);
