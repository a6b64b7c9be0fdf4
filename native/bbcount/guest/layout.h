/* The address layout. It is part of the recording format: a recording's addresses must be free in
 * every later replay. The kernel places the engine's own program, libraries and heap outside these
 * windows under every stack limit and amount of address randomisation. */
#pragma once

#define PAGE_BYTES 4096UL
#define HUGE_PAGE_BYTES (2UL << 20)
#define PAGE_DOWN(address) ((address) & ~(PAGE_BYTES - 1))
#define PAGE_UP(address) PAGE_DOWN((address) + PAGE_BYTES - 1)

/* Fixed-address programs and their brk grow up from the bottom; other ELF images, executable
 * memory and MAP_32BIT come down from the top. From here the code cache is within 32 bits. */
#define LOW_WINDOW_START 0x10000UL
#define LOW_WINDOW_END 0x68000000UL

/* The code cache and the data that translated code uses. AddressSanitizer starts just above. */
#define ENGINE_WINDOW_START 0x68000000
#define ENGINE_WINDOW_END 0x78000000

/* All other mappings, from the top down. The brk of other programs grows up from the bottom. */
#define HIGH_WINDOW_START 0x160000000000UL
#define HIGH_WINDOW_END 0x290000000000UL

/* The first thread's stack, at the top. */
#define STACK_WINDOW_START 0x290000000000UL
#define STACK_WINDOW_END 0x2a0000000000UL

#define USER_SPACE_END 0x7ffffffff000UL
