#include "supervisor/kept_pieces.h"

#include <elf.h>
#include <inttypes.h>

#include "support/memory.h"

static char *name_of(const struct piece_key *key)
{
    return format_text("%" PRIx64 "-%" PRIx64 "-%016" PRIx64 "%016" PRIx64 ".piece", key->device,
                       key->inode, key->hash.high, key->hash.low);
}

static size_t find(void *folder, const struct piece_key *key, void *buffer, size_t capacity)
{
    AUTO_FREE char *name = name_of(key);
    return cache_folder_read(folder, name, buffer, capacity);
}

static void keep(void *folder, const struct piece_key *key, const void *compressed, size_t size)
{
    AUTO_FREE char *name = name_of(key);
    cache_folder_write(folder, name, compressed, size);
}

struct piece_cache kept_pieces_in(struct cache_folder *folder)
{
    return (struct piece_cache){find, keep, folder};
}

bool kept_pieces_suit(int fd)
{
    struct stat status;
    Elf64_Ehdr header;
    return fstat(fd, &status) == 0 && cache_folder_suits(&status) &&
           pread(fd, &header, sizeof(header), 0) == sizeof(header) &&
           (header.e_type == ET_EXEC || header.e_type == ET_DYN);
}
