#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmocka.h>

#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/guest/space.h"
#include "bbcount/replay/mappings.h"
#include "replaylog/reader.h"
#include "replaylog/unpacked.h"
#include "replaylog/writer.h"
#include "support/memory.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define AT(page) (HIGH_WINDOW_START + (page)*PAGE_BYTES)
#define PAGES(count) ((count)*PAGE_BYTES)
#define EFFECT_OF(kind_name, member, ...) \
    (&(struct record){.kind = RECORD_##kind_name, .member = {.address = __VA_ARGS__}})

/* It has one blob: a page and a half of 'b'. */
static struct log *recording;

static void apply(const struct record *effect)
{
    assert_null(mappings_apply(recording, effect));
}

static enum error_kind refusal_of(const struct record *effect)
{
    struct error *error = mappings_apply(recording, effect);
    assert_non_null(error);
    enum error_kind kind = error->kind;
    error_free(error);
    return kind;
}

static volatile char *byte_at(uint64_t address)
{
    return guest_pointer(address);
}

static void refuses_impossible_effects(void **state)
{
    (void)state;
    apply(EFFECT_OF(MAP, map, AT(0), PAGES(2), READ_WRITE));
    const struct record *impossible[] = {
        EFFECT_OF(MAP, map, AT(4) + 1, PAGES(1)),
        EFFECT_OF(MAP, map, AT(4), 0),
        EFFECT_OF(MAP, map, AT(4), -PAGES(1)),
        EFFECT_OF(MAP, map, ENGINE_WINDOW_START - PAGES(1), PAGES(2)),
        EFFECT_OF(MAP, map, AT(4), PAGES(1), .protection = 1UL << 32),
        EFFECT_OF(MAP, map, AT(4), PAGES(1), .flags = MAPPING_ALIASED),
        EFFECT_OF(MAP, map, AT(4), PAGES(1), .flags = MAPPING_ELF),
        EFFECT_OF(MAP, map, AT(4), PAGES(1), .blob = 2),
        EFFECT_OF(MAP, map, AT(4), PAGES(1), .blob = 1, .blob_offset = -1),
        EFFECT_OF(MAP, map, AT(4), PAGES(2), .object = 1, .offset = -PAGES(1)),
        EFFECT_OF(MAP, map, AT(4), PAGES(1), .flags = MAPPING_LAZY, .blob = 1),
        EFFECT_OF(PAGES, pages, AT(0), PAGES(1), .piece = 1),
        EFFECT_OF(UNMAP, unmap, AT(0), -PAGES(1)),
        EFFECT_OF(PROTECT, protect, AT(0), PAGES(3), PROT_READ),
        EFFECT_OF(PROTECT, protect, AT(0), PAGES(1), PROT_GROWSDOWN),
        EFFECT_OF(ZERO, zero, AT(1), PAGES(1) + 1),
        EFFECT_OF(ZERO, zero, AT(1), -1),
        EFFECT_OF(MOVE, move, AT(0), PAGES(2), AT(1)),
        EFFECT_OF(MOVE, move, AT(1), PAGES(2), AT(8)),
        EFFECT_OF(MOVE, move, AT(0), PAGES(1), USER_SPACE_END),
        &(struct record){.kind = RECORD_MEMORY, .memory = {AT(2) - 1}, .bytes = "ab", .size = 2},
    };
    for (size_t i = 0; i < COUNT_OF(impossible); i++)
        assert_int_equal(refusal_of(impossible[i]), ERROR_FAILURE);
    assert_int_equal(space_next(0)->end, AT(2));
    assert_null(space_next(AT(2)));
}

static void fills_only_absent_pages_and_only_from_their_piece(void **state)
{
    (void)state;
    char byte;
    apply(EFFECT_OF(MAP, map, AT(0), PAGES(40), PROT_READ, MAPPING_LAZY));
    apply(EFFECT_OF(PAGES, pages, AT(1), PAGES(1), .piece = 1));
    const struct record *impossible[] = {
        EFFECT_OF(PAGES, pages, AT(1), PAGES(1), .piece = 1),
        EFFECT_OF(PAGES, pages, AT(2), PAGES(1), .piece = 0),
        EFFECT_OF(PAGES, pages, AT(2), PAGES(1), .piece = 2),
        EFFECT_OF(PAGES, pages, AT(2), PAGES(1), .piece = 1, .offset = -1),
        EFFECT_OF(PAGES, pages, AT(2), PAGES(2), .piece = 1),
        EFFECT_OF(PAGES, pages, AT(2), PAGES(30), .piece = 1),
        EFFECT_OF(PAGES, pages, AT(2) + 1, PAGES(1), .piece = 1),
        EFFECT_OF(PAGES, pages, AT(40), PAGES(1), .piece = 1),
    };
    for (size_t i = 0; i < COUNT_OF(impossible); i++)
        assert_int_equal(refusal_of(impossible[i]), ERROR_FAILURE);
    apply(EFFECT_OF(MOVE, move, AT(0), PAGES(40), AT(50)));
    assert_true(guest_read(AT(51), &byte, 1) && byte == 'b');
    assert_false(guest_peek(AT(50), &byte, 1) || guest_peek(AT(52), &byte, 1));
}

static void leaves_the_replays_own_memory_alone(void **state)
{
    (void)state;
    char *own = mmap(guest_pointer(AT(2)), PAGES(1), READ_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    assert_ptr_equal(own, AT(2));
    *own = 'o';
    apply(EFFECT_OF(MAP, map, AT(1), PAGES(1), READ_WRITE));
    assert_int_equal(refusal_of(EFFECT_OF(MAP, map, AT(0), PAGES(4))), ERROR_ADDRESS_TAKEN);
    assert_int_equal(refusal_of(EFFECT_OF(MOVE, move, AT(1), PAGES(1), AT(2))),
                     ERROR_ADDRESS_TAKEN);
    refusal_of(EFFECT_OF(ZERO, zero, AT(2), PAGES(1)));
    refusal_of(&(struct record){.kind = RECORD_MEMORY, .memory = {AT(2)}, .bytes = "x", .size = 1});
    apply(EFFECT_OF(UNMAP, unmap, AT(0), PAGES(4)));
    assert_int_equal(*byte_at(AT(2)), 'o');
    munmap(own, PAGES(1));
    apply(EFFECT_OF(MAP, map, AT(0), PAGES(4)));
}

static void maps_a_blob_afresh_over_pages_that_were_written(void **state)
{
    (void)state;
    const struct record *map = EFFECT_OF(MAP, map, AT(0), PAGES(3), PROT_READ, .blob = 1);
    apply(map);
    assert_int_equal(*byte_at(AT(1) + PAGE_BYTES / 2 - 1), 'b');
    assert_int_equal(*byte_at(AT(1) + PAGE_BYTES / 2), 0);
    apply(EFFECT_OF(MAP, map, AT(1), PAGES(1), READ_WRITE, .blob = 1, .blob_offset = PAGES(1)));
    *byte_at(AT(1)) = 'x';
    apply(map);
    assert_int_equal(*byte_at(AT(1)), 'b');
    apply(EFFECT_OF(ZERO, zero, AT(0), 1));
    assert_int_equal(*byte_at(AT(0)), 0);
    apply(map);
    assert_int_equal(*byte_at(AT(0)), 'b');
}

static void map_shared(uint64_t address, uint64_t length, uint64_t object, uint64_t offset)
{
    apply(EFFECT_OF(MAP, map, address, length, READ_WRITE, MAPPING_SHARED, .object = object,
                    .offset = offset));
}

static bool child_has_its_own_aliases(void)
{
    if (mappings_unshare() || *byte_at(AT(8)) != 'p' || *byte_at(AT(16)) != 'p')
        return false;
    *byte_at(AT(1)) = 'c';
    *byte_at(AT(16)) = 'c';
    return *byte_at(AT(8)) == 'c';
}

static void a_forked_replay_shares_nothing_with_the_original(void **state)
{
    (void)state;
    map_shared(AT(0), PAGES(2), 1, 0);
    map_shared(AT(8), PAGES(2), 1, PAGES(1));
    /* This one is left without its twin. */
    map_shared(AT(16), PAGES(1), 2, 0);
    map_shared(AT(17), PAGES(1), 2, 0);
    apply(EFFECT_OF(UNMAP, unmap, AT(17), PAGES(1)));
    *byte_at(AT(1)) = 'p';
    *byte_at(AT(16)) = 'p';

    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0)
        _exit(!child_has_its_own_aliases());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_int_equal(*byte_at(AT(8)), 'p');
    assert_int_equal(*byte_at(AT(16)), 'p');
}

static int unmap_all(void **state)
{
    (void)state;
    apply(EFFECT_OF(UNMAP, unmap, AT(0), PAGES(100)));
    return 0;
}

static struct log *recording_of_blob(bool is_elf)
{
    char content[PAGE_BYTES * 3 / 2];
    memset(content, 'b', sizeof(content));
    AUTO_CLOSE int file = memfd_create("blob", 0);
    assert_int_equal(write(file, content, sizeof(content)), sizeof(content));
    int fd = memfd_create("recording", 0);
    struct log_writer *writer = log_writer_start(dup(fd), 0);
    uint32_t blob;
    assert_null(log_writer_add_blob(writer, file, 0, sizeof(content), is_elf, &blob));
    assert_int_equal(log_writer_finish(writer, true), 0);
    struct log *log;
    assert_null(log_open_descriptor(fd, "recording", &log));
    return log;
}

static void users_map_one_copy_of_a_file_and_cannot_change_it(void **state)
{
    (void)state;
    struct log *usual = TAKE(recording, recording_of_blob(true));
    AUTO_CLOSE int shared = log_share_pieces(recording);
    for (int user = 0; user < 3; user++) {
        apply(EFFECT_OF(MAP, map, AT(0), PAGES(3), READ_WRITE, MAPPING_ELF, .blob = 1));
        struct stat status;
        assert_int_equal(fstat(shared, &status), 0);
        assert_true(status.st_blocks > 0);
        assert_int_equal(*byte_at(AT(0)), 'b');
        assert_int_equal(*byte_at(AT(1) + PAGE_BYTES / 2 - 1), 'b');
        assert_int_equal(*byte_at(AT(1) + PAGE_BYTES / 2) | *byte_at(AT(2)), 0);
        *byte_at(AT(1)) = *byte_at(AT(1) + PAGE_BYTES / 2) = 'x';
        apply(EFFECT_OF(ZERO, zero, AT(0), PAGES(1)));
        assert_int_equal(*byte_at(AT(0)), 0);
    }
    log_close(TAKE(recording, usual));
}

static void a_stray_store_cannot_reach_the_catalogue_of_shared_pieces(void **state)
{
    (void)state;
    struct log *log = recording_of_blob(true);
    AUTO_CLOSE int shared = log_share_pieces(log);
    AUTO_CLOSE int zeros = open("/dev/zero", O_RDONLY);
    assert_true(shared >= 0 && zeros >= 0);
    for (int user = 0; user < 3; user++) {
        char byte;
        assert_null(log_read_blob(log, 1, 0, &byte, 1));
        assert_int_equal(read(zeros, log->unpacked.head, 1), -1);
        assert_int_equal(errno, EFAULT);
    }
    log_close(log);
}

static void the_shared_pieces_are_closed_when_a_process_is_set_apart(void **state)
{
    (void)state;
    AUTO_CLOSE int fd = memfd_create("recording", 0);
    struct log_writer *writer = log_writer_start(dup(fd), 0);
    log_writer_note_peers(writer);
    log_writer_flush(writer);
    struct log *log;
    assert_null(log_open_descriptor(dup(fd), "recording", &log));
    assert_true(log_contents(log)->has_only_peers);
    int shared = log_share_pieces(log);
    assert_true(shared >= 0);

    log_writer_note_apart(writer);
    assert_int_equal(log_writer_finish(writer, true), 0);
    assert_null(log_extend(log));
    assert_false(log_contents(log)->has_only_peers);
    assert_int_equal(fcntl(shared, F_GETFD), -1);
    assert_null(log->unpacked.head);
    log_close(log);
}

static int open_recording(void **state)
{
    (void)state;
    recording = recording_of_blob(false);
    return 0;
}

static int close_recording(void **state)
{
    (void)state;
    log_close(recording);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(refuses_impossible_effects, unmap_all),
        cmocka_unit_test_teardown(fills_only_absent_pages_and_only_from_their_piece, unmap_all),
        cmocka_unit_test_teardown(leaves_the_replays_own_memory_alone, unmap_all),
        cmocka_unit_test_teardown(maps_a_blob_afresh_over_pages_that_were_written, unmap_all),
        cmocka_unit_test_teardown(users_map_one_copy_of_a_file_and_cannot_change_it, unmap_all),
        cmocka_unit_test(a_stray_store_cannot_reach_the_catalogue_of_shared_pieces),
        cmocka_unit_test(the_shared_pieces_are_closed_when_a_process_is_set_apart),
        cmocka_unit_test_teardown(a_forked_replay_shares_nothing_with_the_original, unmap_all),
    };
    return cmocka_run_group_tests(tests, open_recording, close_recording);
}
