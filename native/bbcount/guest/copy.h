/* Accesses to memory that may fault. They then return false or 0, by way of guest_recover. They
 * check nothing, and are light. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool guest_copy(void *to, const void *from, size_t size);
/* Each of at least one 8-byte word is read whole. */
bool guest_copy_words(void *to, const void *from, size_t count);
/* With its null byte; 0 if that is not among the first `most`, which is at least 1. */
size_t guest_string_size(const char *text, size_t most);
/* 1, 2, 4, 8 or 16 bytes, with one load and one store. */
bool guest_move(void *to, const void *from, size_t size);
/* A locked compare and swap of as many bytes. Returns 1 if it has swapped, and 2 if not. */
int guest_exchange(void *place, const void *old, size_t size, const void *new);

/* For guest_recover. They all lie, in that order, before the first of these. */
extern const char guest_copy_failed[], guest_vector_store[], guest_vector_store_failed[];
