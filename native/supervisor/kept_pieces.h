/* Keeps the compressed pieces of programs and libraries in the cache folder. */
#pragma once

#include "replaylog/piece_cache.h"
#include "supervisor/cache_folder.h"

struct piece_cache kept_pieces_in(struct cache_folder *folder);
/* Whether this ELF file's pieces belong there. A core file holds data, and so never does. */
bool kept_pieces_suit(int fd);
