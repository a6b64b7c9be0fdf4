/* Picks the address of a guest mapping, in the windows of guest/layout.h. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum placement_kind {
    PLACE_DATA,
    PLACE_IMAGE,     /* A program or library. */
    PLACE_CODE,      /* Other executable memory. */
    PLACE_BELOW_2GB, /* MAP_32BIT */
};

/* Keeps images and code out of the low window from now on. */
void placement_use_far_code(bool far_code);

/* A free address, or 0 if there is none. The alignment is a power of two, at least a page. */
uint64_t placement_pick(enum placement_kind kind, uint64_t length, uint64_t alignment);

/* The alignment with which the kernel lets such a mapping use transparent huge pages. */
uint64_t placement_alignment(uint64_t length);

/* Whether to try an address that the guest suggests. The engine may still have memory there. */
bool placement_grants(uint64_t hint, uint64_t length);
