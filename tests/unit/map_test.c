#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "support/map.h"

enum {
    KEY_COUNT = 500,
    KEY_STRIDE = 4096,
    STEP_COUNT = 50000
};

static void agrees_with_a_plain_array(void **state)
{
    (void)state;
    uint64_t expected[KEY_COUNT] = {0};
    struct map map = {0};
    unsigned seed = 1;
    for (uint64_t step = 1; step <= STEP_COUNT; step++) {
        uint64_t index = rand_r(&seed) % KEY_COUNT;
        assert_int_equal(map_get(&map, index * KEY_STRIDE), expected[index]);
        expected[index] = rand_r(&seed) % 3 ? step : 0;
        if (expected[index])
            map_put(&map, index * KEY_STRIDE, expected[index]);
        else
            map_remove(&map, index * KEY_STRIDE);
    }
    MAP_FOR_EACH(entry, &map) {
        assert_int_equal(entry->value, expected[entry->key / KEY_STRIDE]);
        expected[entry->key / KEY_STRIDE] = 0;
    }
    for (size_t index = 0; index < KEY_COUNT; index++)
        assert_int_equal(expected[index], 0);
    map_free(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_a_plain_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
