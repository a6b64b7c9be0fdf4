/* Unpacks the ELF files of a recording once for a reader and all its forks, which must trust each
 * other. The pieces are kept in a file in memory. Each of them closes that as soon as its log says
 * that a process was set apart, and so before it can run anything that came after. */
#pragma once

#include "replaylog/log.h"

/* Gives that file's descriptor, which the forks read and write; or -1 if nothing can be shared. */
int log_share_pieces(struct log *log);

/* As log_read_blob, into whole pages that are private, writable and as yet untouched. It may
 * replace them by a private mapping of that file, which MADV_DONTNEED does not clear. */
struct error *log_map_blob(struct log *log, uint32_t blob, uint64_t offset, void *pages,
                           size_t size);
