/* What the tests of memory share. A replay is checked by its registers and output, so SEE prints
 * whatever it has to get right. */
#pragma once

#include <setjmp.h>

#include "check.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)
#define MB (1UL << 20)
#define GB (1UL << 30)

#define SEE(address, expected)                   \
    do {                                         \
        char seen = *(volatile char *)(address); \
        SAY("%s: %d\n", #address, seen);         \
        CHECK_EQUAL(seen, (char)(expected));     \
    } while (0)

static inline void store(char *address, char value)
{
    *(volatile char *)address = value;
}

static inline char *map(void *address, size_t length, int protection, int flags, int fd,
                        off_t offset)
{
    char *pages = mmap(address, length, protection, flags, fd, offset);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static inline char *remap(void *address, size_t old_length, size_t new_length, int flags,
                          void *destination)
{
    char *pages = mremap(address, old_length, new_length, flags, destination);
    CHECK(pages != MAP_FAILED);
    return pages;
}

/* The address of that many unmapped pages. */
static inline char *free_pages(size_t count)
{
    char *pages = map_pages(count, PROT_NONE);
    CHECK(munmap(pages, count * PAGE) == 0);
    return pages;
}

/* A new file with a page full of each letter. */
static inline int file_of_pages(const char *letters)
{
    int fd = open("data", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(fd >= 0);
    for (char page[PAGE]; *letters; letters++) {
        memset(page, *letters, PAGE);
        CHECK_EQUAL(write(fd, page, PAGE), PAGE);
    }
    return fd;
}

static inline bool is_mapped(char *page)
{
    return madvise(page, PAGE, MADV_NORMAL) == 0;
}

static sigjmp_buf after_fault;

static inline void leave_fault(int number, siginfo_t *info, void *context)
{
    siglongjmp(after_fault, number);
}

/* The signal that reading the byte, or writing it back, raises; or 0. */
static inline int fault_of(volatile char *address, int access)
{
    handle_signal(SIGSEGV, leave_fault, 0);
    handle_signal(SIGBUS, leave_fault, 0);
    int number = sigsetjmp(after_fault, 1);
    if (number == 0) {
        char value = *address;
        if (access == PROT_WRITE)
            *address = value;
    }
    signal(SIGSEGV, SIG_DFL);
    signal(SIGBUS, SIG_DFL);
    return number;
}

/* Uses about that much stack. */
static __attribute__((noinline, unused)) int use_stack(size_t bytes)
{
    volatile char frame[16 * PAGE];
    frame[0] = 1;
    return bytes <= sizeof frame ? frame[0] : use_stack(bytes - sizeof frame) + frame[0];
}
