/* Uses an allocator as a correct program may. It prints the same whichever one that is. */
#include <malloc.h>
#include <pthread.h>

#include <new>

#include "check.h"

#if defined(JEMALLOC)
#include <jemalloc/jemalloc.h>
#elif defined(MIMALLOC)
#include <mimalloc.h>
#endif

#ifdef MIMALLOC /* Version 2.0 misses some larger ones. */
#define MOST_ALIGNMENT 16
#else
#define MOST_ALIGNMENT (1 << 20)
#endif

static volatile size_t too_much = 1UL << 60;

static bool is_aligned(const void *block, size_t alignment)
{
    return block && (uintptr_t)block % alignment == 0;
}

static bool holds(const void *block, size_t size, unsigned char byte)
{
    for (size_t index = 0; index < size; index++)
        if (static_cast<const unsigned char *>(block)[index] != byte)
            return false;
    return true;
}

static void align()
{
    for (size_t alignment = 8; alignment <= MOST_ALIGNMENT; alignment *= 2) {
        void *blocks[3] = {memalign(alignment, 3), aligned_alloc(alignment, alignment)};
        CHECK_EQUAL(posix_memalign(&blocks[2], alignment, 100), 0);
        for (void *block : blocks) {
            CHECK(is_aligned(block, alignment));
            memset(block, 1, malloc_usable_size(block));
            free(block);
        }
        void *object = operator new(alignment, std::align_val_t(alignment));
        CHECK(is_aligned(object, alignment));
        operator delete(object, std::align_val_t(alignment));
    }
    void *page = valloc(1);
    CHECK(is_aligned(page, PAGE));
    free(page);
    CHECK_EQUAL(posix_memalign(&page, 24, 1), EINVAL);
}

static int handled;

static void fail()
{
    char *kept = strdup("kept");
    errno = 0;
    CHECK(!malloc(too_much) && errno == ENOMEM);
    CHECK(!calloc(too_much, too_much));
    CHECK(!realloc(kept, too_much) && strcmp(kept, "kept") == 0);
    void *block;
    CHECK_EQUAL(posix_memalign(&block, 64, too_much), ENOMEM);
    errno = EDOM;
    free(kept);
    free(nullptr);
    CHECK_EQUAL(errno, EDOM);
    CHECK_EQUAL(malloc_usable_size(nullptr), 0);
    CHECK(!operator new(too_much, std::nothrow));
    std::set_new_handler([] {
        if (++handled == 2)
            throw std::bad_alloc();
    });
#ifndef MIMALLOC /* It calls no handler. */
    try {
        operator delete[](operator new[](too_much));
    } catch (const std::bad_alloc &) {
        handled++;
    }
    CHECK_EQUAL(handled, 3);
#endif
    std::set_new_handler(nullptr);
}

/* More is freed than may wait, so memory is used again. */
static void *churn(void *seed_as_pointer)
{
    unsigned seed = (uintptr_t)seed_as_pointer;
    struct {
        char *block;
        size_t size;
    } held[32] = {};
    for (int round = 0; round < 1500; round++) {
        size_t index = rand_r(&seed) % 32;
        size_t size = 1 + rand_r(&seed) % (round % 300 ? 1 << rand_r(&seed) % 17 : 6 << 20);
        auto &each = held[index];
        CHECK(holds(each.block, each.size < 500 ? each.size : 500, index));
        if (rand_r(&seed) % 2) {
            each.block = static_cast<char *>(realloc(each.block, size));
            size_t kept = size < each.size ? size : each.size;
            CHECK(!kept || (each.block[0] == (char)index && each.block[kept - 1] == (char)index));
        } else {
            free(each.block);
            each.block = static_cast<char *>(calloc(size, 1));
            CHECK(holds(each.block, size < 500 ? size : 500, 0) && !each.block[size - 1]);
        }
        CHECK(is_aligned(each.block, 8) && malloc_usable_size(each.block) >= size);
        memset(each.block, (int)index, each.size = size);
    }
    for (auto &each : held)
        free(each.block);
    return new int[5];
}

static void share()
{
    pthread_t threads[2];
    for (pthread_t &thread : threads)
        CHECK_EQUAL(pthread_create(&thread, nullptr, churn, (void *)(&thread - threads + 1)), 0);
    char *inherited = strdup("inherited");
    pid_t child = checked_fork();
#ifdef UNSAFE_AFTER_FORK /* Natively the child may find the allocator locked for ever. */
    if (child == 0)
        _exit(0);
#endif
    inherited = static_cast<char *>(realloc(inherited, 5000));
    CHECK(strcmp(inherited, "inherited") == 0);
    free(inherited);
    if (child == 0)
        _exit(0);
    CHECK_EQUAL(wait_for(child), 0);
    for (pthread_t thread : threads) {
        void *result;
        CHECK_EQUAL(pthread_join(thread, &result), 0);
        delete[] static_cast<int *>(result);
    }
}

static void use_extensions()
{
#if defined(JEMALLOC)
    void *block = mallocx(100, MALLOCX_ALIGN(256) | MALLOCX_ZERO);
    CHECK(is_aligned(block, 256) && holds(block, 100, 0));
    CHECK_EQUAL(sallocx(block, 0), nallocx(100, MALLOCX_ALIGN(256)));
    block = rallocx(block, 9000, MALLOCX_ZERO);
    CHECK(holds(block, 9000, 0) && xallocx(block, 9000, 0, 0) >= 9000);
    CHECK(!rallocx(block, too_much, 0));
    sdallocx(block, 9000, 0);
    block = realloc(mallocx(10, MALLOCX_ARENA(0)), 50);
    CHECK(malloc_usable_size(block) >= 50);
    free(block);
#elif defined(MIMALLOC)
    char *block = static_cast<char *>(mi_zalloc_aligned_at(100, 256, 8));
    CHECK(is_aligned(block + 8, 256) && mi_expand(block, 100) == block);
    block = static_cast<char *>(mi_recalloc(block, 3, 3000));
    CHECK(holds(block, 9000, 0) && mi_is_in_heap_region(block));
    mi_free_size(block, 9000);
    mi_heap_t *heap = mi_heap_new();
    block = static_cast<char *>(mi_heap_realloc(heap, mi_heap_strdup(heap, "text"), 500));
    CHECK(strcmp(block, "text") == 0 && mi_heap_contains_block(heap, block));
    mi_free(mi_realloc(mi_heap_malloc(heap, 5), 5000));
    mi_heap_destroy(heap);
    free(realloc(mi_strdup("text"), 100));
#endif
}

int main()
{
    align();
    fail();
    share();
    use_extensions();
    for (char **variable = environ; *variable; variable++)
        SAY("%s\n", *variable);
    for (int fd = 0; fd < 64; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            SAY("descriptor %d\n", fd);
}
