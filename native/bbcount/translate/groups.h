/* Translations that came from another process, grouped by the mapping that they were made from.
 *
 * They arrive dormant: marked as removed, in no bucket and in no chain of the branch table. No link
 * leads from one group to another, or to a fragment that is in none. So nothing can reach them,
 * whatever the guest jumps to, until the same part of the same file is mapped at the same address
 * and its bytes have been compared. From then on they are like any other fragment. */
#pragma once

#include <stdint.h>

#include "bbcount/guest/space.h"
#include "support/array.h"

/* For a group from another recording, whose blobs had other numbers. */
#define GROUP_ANY_BLOB UINT32_MAX

/* A private, executable mapping of an ELF file that the guest cannot write. */
struct group_source {
    uint64_t start, end;
    uint64_t blob, blob_offset;
    uint64_t hash; /* Of the pages that have fragments. */
};

struct fragment_group {
    struct group_source source;
    ARRAY(uint32_t) fragments; /* In ascending order. */
};

typedef ARRAY(struct fragment_group) group_list;

void groups_free(group_list *groups);
/* Whether its fragments would be a group. Accepts NULL. */
bool groups_can_share(const struct mapping *mapping);

/* Takes the list over, whose fragments have just been put in the store, and makes all of the
 * store's dormant. */
void groups_adopt(group_list *groups);
/* Wakes those that start in this range, which has just been mapped. */
void groups_wake(uint64_t start, uint64_t end);

/* The fragments that are in use or dormant. */
size_t groups_count_fragments(void);
/* All that another process could use, the dormant ones too. Removes the fragments that are linked
 * from another group. */
group_list groups_gather(void);
