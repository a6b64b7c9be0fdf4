#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <fcntl.h>

#include "support/array.h"

static struct error *interrupted_step(int *steps_done)
{
    TRY(NULL);
    ++*steps_done;
    TRY(error_of_kind(ERROR_INTERRUPTED, "step %d", 2));
    ++*steps_done;
    return NULL;
}

static void an_error_stops_the_work_and_keeps_its_kind(void **state)
{
    (void)state;
    int steps_done = 0;
    struct error *error = error_wrap(interrupted_step(&steps_done), "in %s", "100%s");
    assert_int_equal(steps_done, 1);
    assert_int_equal(error->kind, ERROR_INTERRUPTED);
    assert_string_equal(error->message, "in 100%s: step 2");
    error_free(error);
}

static void errno_becomes_words(void **state)
{
    (void)state;
    errno = ENOENT;
    struct error *error = error_from_errno("cannot open %s", "x");
    assert_string_equal(error->message, "cannot open x: No such file or directory");
    error_free(error);
}

static void an_array_keeps_its_items_as_it_grows(void **state)
{
    (void)state;
    ARRAY(int) numbers = {0};
    for (int number = 0; number < 1000; number++)
        ARRAY_PUSH(&numbers, number);
    int expected = 0;
    ARRAY_FOR_EACH(number, &numbers)
        assert_int_equal(*number, expected++);
    ARRAY_FREE(&numbers);
    ARRAY_FOR_EACH(number, &numbers)
        expected++;
    assert_int_equal(expected, 1000);
}

static void a_scope_closes_what_was_not_taken(void **state)
{
    (void)state;
    int left_number, taken_number;
    {
        AUTO_CLOSE int left = open("/", O_PATH);
        AUTO_CLOSE int kept = open("/", O_PATH);
        left_number = left;
        taken_number = TAKE(kept, -1);
    }
    assert_int_equal(fcntl(left_number, F_GETFD), -1);
    assert_int_equal(close(taken_number), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_error_stops_the_work_and_keeps_its_kind),
        cmocka_unit_test(errno_becomes_words),
        cmocka_unit_test(an_array_keeps_its_items_as_it_grows),
        cmocka_unit_test(a_scope_closes_what_was_not_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
