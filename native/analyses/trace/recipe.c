#include "analyses/trace/recipe.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "analyses/trace/syscalls/quoting.h"
#include "bbcount/guest/layout.h"
#include "bbcount/guest/memory.h"
#include "bbcount/replay/replay.h"
#include "bbcount/translate/context.h"
#include "support/map.h"

#define VALUE_BITS 128
#define MAX_TREE_DEPTH 128

static const char optimized_out[] = "<optimized out>", unreadable[] = "<unreadable>";
static const char *const reasons[] = {[MISSING_OPTIMIZED_OUT] = optimized_out,
                                      [MISSING_OUT_OF_RANGE] = "<out of range>",
                                      [MISSING_NOT_YET_SET] = "<not yet set>"};

struct value {
    union {
        __int128 number;
        unsigned __int128 bits;
        float single;
        double twice;
        long double extended;
    };
    const char *problem; /* Why there is no value, or NULL. */
};

static struct {
    ARRAY(struct value) values; /* Of the steps so far. */
    bool has_vectors;
    struct vector_image vectors;
    struct map slots;  /* From a step's constant to a map of what is remembered under it. */
    struct map biases; /* By one more than the blob. Each is one more too, as it may be 0. */
} state;

static struct value known(__int128 number)
{
    return (struct value){.number = number};
}

static struct value unknown(const char *problem)
{
    return (struct value){.problem = problem};
}

/* Real numbers */

static long double real_of(struct value value, size_t size)
{
    if (size == sizeof(float))
        return value.single;
    return size == sizeof(double) ? value.twice : value.extended;
}

static struct value real_value(long double real, size_t size)
{
    struct value value = {0};
    if (size == sizeof(float))
        value.single = (float)real;
    else if (size == sizeof(double))
        value.twice = (double)real;
    else
        value.extended = real;
    return value;
}

#define REAL_RESULT(code, left, right)                 \
    ((code) == STEP_REAL_ADD        ? (left) + (right) \
     : (code) == STEP_REAL_SUBTRACT ? (left) - (right) \
     : (code) == STEP_REAL_MULTIPLY ? (left) * (right) \
                                    : (left) / (right))

static struct value compute_real(const struct recipe_step *step, struct value first,
                                 struct value second)
{
    long double left = real_of(first, step->size), right = real_of(second, step->size);
    switch (step->code) {
    case STEP_REAL_LESS:
        return known(left < right);
    case STEP_REAL_EQUAL:
        return known(left == right);
    case STEP_TO_REAL:
        return real_value((long double)first.number, step->size);
    case STEP_FROM_REAL:
        return fabsl(left) < 0x1p127L ? known((__int128)left)
                                      : unknown(reasons[MISSING_OUT_OF_RANGE]);
    case STEP_RESIZE_REAL:
        return real_value(real_of(first, step->constant), step->size);
    default:
        /* Rounding twice, by way of the wider type, could change a double's last bit. */
        if (step->size == sizeof(double))
            return real_value(REAL_RESULT(step->code, first.twice, second.twice), step->size);
        return real_value(REAL_RESULT(step->code, left, right), step->size);
    }
}

/* With the fewest digits that stand for just this value. */
static void show_real(struct text *text, struct value value, size_t size)
{
    long double real = real_of(value, size);
    char digits[64];
    for (int count = size == sizeof(float) ? 6 : 15; count <= 21; count++) {
        snprintf(digits, sizeof(digits), "%.*Lg", count, real);
        if (real_of(real_value(strtold(digits, NULL), size), size) == real)
            break;
    }
    text_add(text, digits);
}

/* Whole numbers */

static struct value divide(const struct recipe_step *step, __int128 left, __int128 right)
{
    if (right == 0)
        return unknown("<division by zero>");
    if (right == -1)
        return known(step->code == STEP_DIVIDE ? (__int128)-(unsigned __int128)left : 0);
    return known(step->code == STEP_DIVIDE ? left / right : left % right);
}

static struct value compute(const struct recipe_step *step, struct value first, struct value second)
{
    unsigned spare_bits = (VALUE_BITS - step->constant) % VALUE_BITS;
    switch (step->code) {
    case STEP_UNSIGNED:
        return known((__int128)(first.bits << spare_bits >> spare_bits));
    case STEP_SIGNED:
        return known((__int128)(first.bits << spare_bits) >> spare_bits);
    case STEP_ADD:
        return known((__int128)(first.bits + second.bits));
    case STEP_SUBTRACT:
        return known((__int128)(first.bits - second.bits));
    case STEP_MULTIPLY:
        return known((__int128)(first.bits * second.bits));
    case STEP_DIVIDE:
    case STEP_REMAINDER:
        return divide(step, first.number, second.number);
    case STEP_AND:
        return known(first.number & second.number);
    case STEP_OR:
        return known(first.number | second.number);
    case STEP_XOR:
        return known(first.number ^ second.number);
    case STEP_LEFT:
        return known(second.bits < VALUE_BITS ? (__int128)(first.bits << second.bits) : 0);
    case STEP_RIGHT:
        return known(first.number >> MIN(second.bits, VALUE_BITS - 1));
    case STEP_LESS:
        return known(first.number < second.number);
    case STEP_EQUAL:
        return known(first.number == second.number);
    default:
        return compute_real(step, first, second);
    }
}

/* The guest */

static struct value read_vector(const struct recipe_step *step)
{
    if (!TAKE(state.has_vectors, true))
        replay_thread_vectors(replay_running_thread(), &state.vectors);
    struct value value = {0};
    if (step->code == STEP_X87)
        memcpy(&value.bits, state.vectors.x87[step->constant], sizeof(value.bits));
    else
        memcpy(&value.bits, state.vectors.xmm[step->constant], sizeof(value.bits));
    return value;
}

static struct value load(uint64_t address, size_t size)
{
    struct value value = {0};
    return guest_read(address, &value.bits, size) ? value : unknown(unreadable);
}

/* As libstdc++'s _Rb_tree_node_base. */
struct tree_node {
    uint64_t colour, parent, left, right;
};

static struct value next_in_tree(uint64_t address)
{
    struct tree_node node;
    if (!guest_read(address, &node, sizeof(node)))
        return unknown(unreadable);
    bool descends = node.right;
    uint64_t next = descends ? node.right : node.parent;
    for (int depth = 0; depth < MAX_TREE_DEPTH && guest_read(next, &node, sizeof(node)); depth++) {
        if (descends ? !node.left : node.right != address)
            return known(next);
        address = TAKE(next, descends ? node.left : node.parent);
    }
    return unknown(unreadable);
}

static struct value next_full(uint64_t address, uint64_t end)
{
    int8_t bytes[PAGE_BYTES];
    for (size_t size; address < end; address += size) {
        size = MIN(end - address, PAGE_BYTES - address % PAGE_BYTES);
        if (!guest_read(address, bytes, size))
            break;
        for (size_t index = 0; index < size; index++)
            if (bytes[index] >= 0)
                return known(address + index);
    }
    return unknown(unreadable);
}

void recipe_add_module(uint32_t blob, uint64_t bias)
{
    if (!map_get(&state.biases, blob + 1UL))
        map_put(&state.biases, blob + 1UL, bias + 1);
}

static struct value module_bias(uint64_t blob)
{
    uint64_t stored = map_get(&state.biases, blob + 1);
    return stored ? known(stored - 1) : unknown(unreadable);
}

/* There is one value for each slot and frame address, so this grows only with the stacks. */
static struct value *remembered(int64_t slot, uint64_t frame)
{
    struct map *frames = map_object(&state.slots, slot, sizeof(*frames));
    struct value *value = (struct value *)map_get(frames, frame);
    if (!value) {
        value = allocate(sizeof(*value));
        value->problem = optimized_out;
        map_put(frames, frame, (uint64_t)value);
    }
    return value;
}

static struct value evaluate(const struct recipe_step *step, uint64_t bias)
{
    const struct value *values = state.values.items;
    switch (step->code) {
    case STEP_CONSTANT:
        return known(step->constant);
    case STEP_MISSING:
        return unknown(reasons[step->constant]);
    case STEP_REGISTER:
        return known(replay_running_thread()->cpu.registers.all[step->constant]);
    case STEP_VECTOR:
    case STEP_X87:
        return read_vector(step);
    case STEP_BIAS:
        return known(bias);
    case STEP_MODULE_BIAS:
        return module_bias(step->constant);
    case STEP_IS_KNOWN:
        return known(!values[step->first].problem);
    case STEP_SELECT:
        if (values[step->third].problem)
            return values[step->third];
        return values[values[step->third].bits ? step->first : step->second];
    default:
        break;
    }
    struct value first = values[step->first], second = values[step->second];
    if (first.problem || second.problem)
        return first.problem ? first : second;
    switch (step->code) {
    case STEP_LOAD:
        return load(first.bits, step->size);
    case STEP_NEXT_IN_TREE:
        return next_in_tree(first.bits);
    case STEP_NEXT_FULL:
        return next_full(first.bits, second.bits);
    case STEP_REMEMBER:
        return *remembered(step->constant, first.bits) = second;
    case STEP_FORGET:
        return *remembered(step->constant, first.bits) = unknown(optimized_out);
    case STEP_RECALL:
        return *remembered(step->constant, first.bits);
    default:
        return compute(step, first, second);
    }
}

/* Showing */

static void show_name(struct text *text, const char *list, __int128 number)
{
    size_t start = text->count;
    text_add_signed(text, number);
    for (size_t length = text->count - start; *list;) {
        const char *name = list + strlen(list) + 1;
        if (name == list + length + 1 && memcmp(list, text->items + start, length) == 0) {
            text->count = start;
            text_add(text, name);
            return;
        }
        list = name + strlen(name) + 1;
    }
}

/* A wide one is taken for Unicode. If that has no such character to print, it is only a number. */
static void show_character(struct text *text, __int128 number, bool is_wide)
{
    text_add_signed(text, number);
    bool is_byte = !is_wide || (number >= 0 && number < 0x80);
    if (!is_byte && (number < 0xa0 || number > 0x10ffff || (number >= 0xd800 && number < 0xe000)))
        return;
    text_add(text, " '");
    if (is_byte) {
        text_add_escaped(text, &number, 1, '\'');
    } else {
        int more = 1 + (number >= 0x800) + (number >= 0x10000);
        char utf8[5] = {(char)(0xff80 >> more | number >> 6 * more)};
        for (int index = 1; index <= more; index++)
            utf8[index] = (char)(0x80 | (number >> 6 * (more - index) & 0x3f));
        text_add(text, utf8);
    }
    text_add(text, "'");
}

static void show_string(struct text *text, const struct recipe_step *step, uint64_t address,
                        uint64_t size, size_t limit)
{
    if (step->code == STEP_SHOW_STRING ? quote_string(text, address, size, limit)
                                       : quote_bytes(text, address, size, limit))
        return;
    if (address)
        text_format(text, "%#lx %s", address, unreadable);
    else
        text_add(text, "NULL");
}

static void show(const struct recipe_step *step, const char *texts, size_t limit, struct text *text)
{
    struct value first = state.values.items[step->first], second = state.values.items[step->second];
    if (first.problem || second.problem)
        return text_add(text, first.problem ?: second.problem);
    switch (step->code) {
    case STEP_SHOW_TEXT:
        return text_add(text, texts + step->constant);
    case STEP_SHOW_SIGNED:
        return text_add_signed(text, first.number);
    case STEP_SHOW_UNSIGNED:
        return text_add_unsigned(text, first.bits);
    case STEP_SHOW_HEX:
        return text_add_hex(text, first.bits);
    case STEP_SHOW_REAL:
        return show_real(text, first, step->size);
    case STEP_SHOW_CHARACTER:
        return show_character(text, first.number, step->size > 1);
    case STEP_SHOW_NAME:
        return show_name(text, texts + step->constant, first.number);
    default:
        return show_string(text, step, first.bits, second.bits, limit);
    }
}

bool recipe_follow(const struct recipe *recipe, uint64_t bias, size_t string_limit,
                   struct text *text)
{
    ARRAY_RESERVE(&state.values, recipe->steps.count);
    state.has_vectors = false;
    context_take_x87();
    for (size_t index = 0; index < recipe->steps.count; index++) {
        const struct recipe_step *step = &recipe->steps.items[index];
        const struct value *condition = &state.values.items[step->third];
        if (step->code < STEP_CANCEL)
            state.values.items[index] = evaluate(step, bias);
        else if (condition->problem || !condition->bits)
            continue;
        else if (step->code == STEP_CANCEL)
            return false;
        else if (text)
            show(step, recipe->texts.items, string_limit, text);
    }
    return true;
}
