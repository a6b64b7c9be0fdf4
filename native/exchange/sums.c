#include "exchange/sums.h"

#include <string.h>
#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define FOR_EACH_COLUMN(each, type)                   \
    for (const struct column *each = (type)->columns; \
         each < (type)->columns + (type)->column_count; each++)

static struct column_list list_at(const char *member)
{
    struct column_list list;
    memcpy(&list, member, sizeof(list));
    return list;
}

static void add_to_key(struct text *key, const struct column *column, const char *member);

/* Column by column, as a structure's padding may hold anything. */
static void add_value_to_key(struct text *key, const struct column *column, const char *value)
{
    if (column->kind == VALUE_STRUCT) {
        FOR_EACH_COLUMN(inner, column->row)
            add_to_key(key, inner, value + inner->offset);
    } else if (column->kind == VALUE_TEXT) {
        const char *text = *(const char *const *)value;
        text_add_bytes(key, text, strlen(text) + 1);
    } else {
        text_add_bytes(key, value, column->size);
    }
}

static void add_to_key(struct text *key, const struct column *column, const char *member)
{
    struct column_list list = column->is_list ? list_at(member) : (struct column_list){member, 1};
    if (column->is_list)
        text_add_bytes(key, (const char *)&list.count, sizeof(list.count));
    for (size_t index = 0; index < list.count; index++)
        add_value_to_key(key, column, list.items + index * column->size);
}

static void combine(enum column_rule rule, const struct column *column, char *sum,
                    const char *value)
{
    if (column->kind == VALUE_STRUCT) {
        FOR_EACH_COLUMN(inner, column->row)
            combine(rule, inner, sum + inner->offset, value + inner->offset);
        return;
    }
    ASSERT(column->kind == VALUE_UNSIGNED && column->size == sizeof(uint64_t));
    uint64_t *old = (uint64_t *)sum, added = *(const uint64_t *)value;
    *old = rule == RULE_SUM       ? *old + added
           : rule == RULE_MINIMUM ? MIN(*old, added)
                                  : MAX(*old, added);
}

/* The sum's items are its own. Those that one list lacks count as 0. */
static void add_list(const struct column *column, char *sum, struct column_list added)
{
    struct column_list list = list_at(sum);
    char *items = (char *)list.items;
    if (added.count > list.count) {
        items = reallocate(items, added.count, column->size);
        memset(items + list.count * column->size, 0, (added.count - list.count) * column->size);
        memcpy(sum, &(struct column_list){items, added.count}, sizeof(list));
    }
    for (size_t offset = 0; offset < added.count * column->size; offset += column->size)
        combine(RULE_SUM, column, items + offset, added.items + offset);
}

static bool is_summed_list(const struct column *column)
{
    return column->is_list && column->rule != RULE_KEY;
}

static char *first_of(const struct row_type *type, const char *members)
{
    char *sum = memcpy(allocate(type->size), members, type->size);
    FOR_EACH_COLUMN(column, type) {
        if (!is_summed_list(column))
            continue;
        memset(sum + column->offset, 0, sizeof(struct column_list));
        add_list(column, sum + column->offset, list_at(members + column->offset));
    }
    return sum;
}

static void add_to(const struct row_type *type, char *sum, const char *members)
{
    FOR_EACH_COLUMN(column, type) {
        if (is_summed_list(column))
            add_list(column, sum + column->offset, list_at(members + column->offset));
        else if (column->rule != RULE_KEY)
            combine(column->rule, column, sum + column->offset, members + column->offset);
    }
}

void row_sums_add(struct row_sums *sums, const char *members)
{
    size_t start = sums->keys.count;
    text_add_bytes(&sums->keys, "", 1); /* So no key is empty. */
    FOR_EACH_COLUMN(column, sums->type)
        if (column->rule == RULE_KEY)
            add_to_key(&sums->keys, column, members + column->offset);
    const char *key = sums->keys.items + start;
    size_t size = sums->keys.count - start;
    uint64_t hash = XXH3_64bits(key, size), first = map_get(&sums->by_hash, hash);
    for (size_t number = first; number; number = sums->rows.items[number - 1].next) {
        const struct summed_row *row = &sums->rows.items[number - 1];
        if (row->key_size == size && memcmp(sums->keys.items + row->key_start, key, size) == 0) {
            add_to(sums->type, row->members, members);
            sums->keys.count = start;
            return;
        }
    }
    ARRAY_PUSH(&sums->rows, (struct summed_row){start, size, first, first_of(sums->type, members)});
    map_put(&sums->by_hash, hash, sums->rows.count);
}

void row_sums_free(struct row_sums *sums)
{
    ARRAY_FOR_EACH(row, &sums->rows) {
        FOR_EACH_COLUMN(column, sums->type)
            if (is_summed_list(column))
                free((char *)list_at(row->members + column->offset).items);
        free(row->members);
    }
    ARRAY_FREE(&sums->rows);
    ARRAY_FREE(&sums->keys);
    map_free(&sums->by_hash);
}
