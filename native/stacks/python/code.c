#include "stacks/python/code.h"

#include <sys/param.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "stacks/python/line_table.h"
#include "stacks/python/peek.h"
#include "support/printable.h"

#define WORD sizeof(uint64_t)
#define UNIT_BYTES 2
#define MOST_UNITS (1 << 26)
#define MOST_COPIES (1 << 16)
#define MOST_CHARACTERS 4096                  /* The rest of a name is cut off. */
#define GENERATOR_FLAGS (0x20 | 0x80 | 0x200) /* CO_GENERATOR, CO_COROUTINE, CO_ASYNC_GENERATOR */

/* From the lowest bit of a string's kind. */
#define KIND_MASK 7
#define IS_COMPACT (1 << 3)
#define IS_ASCII (1 << 4)

/* What a string or a bytes object holds. */
struct content {
    const uint8_t *bytes;
    size_t size, width;
};

enum {
    NAME,
    FILE_NAME,
    LINE_TABLE,
    CONTENT_COUNT
};

struct known_code {
    struct python_code code;
    uint64_t checked_at;
    uint32_t first_line;
    struct content contents[CONTENT_COUNT]; /* Copies. */
};

static struct {
    uint64_t reading;
    struct map codes; /* By address. */
    ARRAY(struct python_function) functions;
    struct map numbers; /* By a hash of the function. */
} known;

void python_code_begin(void)
{
    known.reading++;
    peek_begin();
}

static struct content text_content(const struct python_layout *layout, uint64_t object)
{
    uint32_t state = peek_32(object + layout->text.state) >> layout->text.kind_bit;
    uint64_t data = object + (state & IS_ASCII ? layout->text.ascii_end : layout->text.compact_end);
    if (!(state & IS_COMPACT))
        data = peek_word(object + layout->text.compact_end);
    size_t width = state & KIND_MASK, length = peek_word(object + layout->text.length);
    if (width != 1 && width != 2 && width != 4)
        return (struct content){0};
    size_t size = MIN(length, MOST_CHARACTERS) * width;
    return (struct content){peek(data, size), size, width};
}

/* A hash comes between the size and the bytes. */
static struct content bytes_content(const struct python_layout *layout, uint64_t object)
{
    size_t size = peek_word(object + layout->object.size);
    return (struct content){peek(object + layout->object.end + WORD, size), size, 1};
}

/* Python reads a byte of a file's name that is not UTF-8 as one of U+DC80 to U+DCFF. */
static char *put_character(char *out, uint32_t character)
{
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *out = (char)(character ?: ' ');
        return out + 1;
    }
    int following = 1 + (character >= 0x800) + (character >= 0x10000);
    *out++ = (char)(0xff80 >> following | character >> 6 * following);
    while (following-- > 0)
        *out++ = (char)(0x80 | (character >> 6 * following & 0x3f));
    return out;
}

static char *utf8_of(struct content text)
{
    char *utf8 = allocate(text.size / text.width * sizeof(uint32_t) + 1), *end = utf8;
    for (size_t at = 0; at < text.size; at += text.width) {
        uint32_t character = 0;
        memcpy(&character, text.bytes + at, text.width);
        end = put_character(end, character);
    }
    return utf8;
}

static char *label_for(const char *name, const char *file)
{
    AUTO_FREE char *shown_name = printable_copy(name);
    AUTO_FREE char *shown_file = printable_copy(file);
    const char *module = basename(shown_file);
    return format_text("%s (%s)\n%s\n%s", shown_name, module, shown_file, module);
}

static uint32_t number_function(const struct known_code *code)
{
    AUTO_FREE char *name = utf8_of(code->contents[NAME]);
    AUTO_FREE char *file = utf8_of(code->contents[FILE_NAME]);
    uint64_t key = XXH64(name, strlen(name), XXH64(file, strlen(file), code->first_line));
    if (!map_get(&known.numbers, key)) {
        const char *label = label_for(name, file);
        ARRAY_PUSH(&known.functions, (struct python_function){TAKE(name, NULL), TAKE(file, NULL),
                                                              label, code->first_line});
        map_put(&known.numbers, key, known.functions.count);
    }
    return map_get(&known.numbers, key);
}

static bool is_same(const struct known_code *old, const struct known_code *found)
{
    for (size_t which = 0; which < CONTENT_COUNT; which++) {
        const struct content *a = &old->contents[which], *b = &found->contents[which];
        if (a->size != b->size || a->width != b->width || memcmp(a->bytes, b->bytes, a->size) != 0)
            return false;
    }
    return old->first_line == found->first_line && old->code.count == found->code.count;
}

static void replace(struct known_code *old, const struct known_code *found)
{
    for (size_t which = 0; which < CONTENT_COUNT; which++) {
        struct content content = found->contents[which];
        content.bytes = memcpy(allocate(content.size + 1), content.bytes, content.size);
        free((void *)TAKE(old->contents[which], content).bytes);
    }
    old->first_line = found->first_line;
    old->code.count = found->code.count;
    old->code.function = number_function(old);
    const struct content *table = &old->contents[LINE_TABLE];
    uint32_t *lines =
        line_table_decode(table->bytes, table->size, old->first_line, old->code.count);
    free((void *)TAKE(old->code.lines, lines));
}

/* The type is known by its name, as a program may have its own copy of a library's. */
static bool is_code_object(struct interpreter *interpreter, uint64_t address)
{
    static const char name[] = "code";
    uint64_t type = peek_word(address + interpreter->layout.object.type);
    if (type && type == interpreter->code_type)
        return true;
    const char *found = peek(peek_word(type + interpreter->layout.object.end), sizeof(name));
    if (!found || memcmp(found, name, sizeof(name)) != 0)
        return false;
    interpreter->code_type = type;
    return true;
}

static bool read_identity(const struct python_layout *layout, uint64_t address,
                          struct known_code *out)
{
    uint64_t count = peek_word(address + layout->object.size);
    out->code.count = count;
    out->first_line = peek_32(address + layout->code.first_line);
    out->contents[NAME] = text_content(layout, peek_word(address + layout->code.name));
    out->contents[FILE_NAME] = text_content(layout, peek_word(address + layout->code.file));
    out->contents[LINE_TABLE] = bytes_content(layout, peek_word(address + layout->code.line_table));
    return count <= MOST_UNITS && peek(address + layout->code.instructions, count * UNIT_BYTES) &&
           out->contents[NAME].bytes && out->contents[FILE_NAME].bytes &&
           out->contents[LINE_TABLE].bytes;
}

const struct python_code *python_code_at(struct interpreter *interpreter, uint64_t address)
{
    const struct python_layout *layout = &interpreter->layout;
    struct known_code *code = (struct known_code *)map_get(&known.codes, address), found;
    if (code && code->checked_at == known.reading)
        return &code->code;
    if (!is_code_object(interpreter, address) || !read_identity(layout, address, &found))
        return NULL;
    if (!code) {
        code = allocate(sizeof(*code));
        map_put(&known.codes, address, (uint64_t)code);
    }
    if (!is_same(code, &found))
        replace(code, &found);
    code->checked_at = known.reading;
    code->code.is_generator = peek_32(address + layout->code.flags) & GENERATOR_FLAGS;
    code->code.first_traceable = peek_32(address + layout->code.first_traceable);
    code->code.frame_size = layout->frame.size + WORD * peek_32(address + layout->code.stack_size) +
                            WORD * peek_32(address + layout->code.locals);
    code->code.instructions = address + layout->code.instructions;
    code->code.copies = layout->code.copies ? peek_word(address + layout->code.copies) : 0;
    return &code->code;
}

const struct python_code *python_code_last_at(uint64_t address)
{
    const struct known_code *code = (struct known_code *)map_get(&known.codes, address);
    return code ? &code->code : NULL;
}

static void add_witnesses(witness_list *list, uint64_t address, size_t size)
{
    for (uint64_t at = address; at < address + size; at += WORD) {
        uint64_t mask = UINT64_MAX >> 8 * (WORD - MIN(WORD, address + size - at));
        ARRAY_PUSH(list, (struct witness){at, mask, peek_word(at)});
    }
}

static void add_text_witnesses(witness_list *list, const struct python_layout *layout,
                               uint64_t member)
{
    uint64_t object = peek_word(member), state = object + layout->text.state;
    uint64_t form = (uint64_t)(KIND_MASK | IS_COMPACT | IS_ASCII) << layout->text.kind_bit;
    struct content content = text_content(layout, object);
    add_witnesses(list, member, WORD);
    add_witnesses(list, object + layout->text.length, WORD);
    ARRAY_PUSH(list, (struct witness){state, form, peek_word(state)});
    if (!(peek_32(state) >> layout->text.kind_bit & IS_COMPACT))
        add_witnesses(list, object + layout->text.compact_end, WORD);
    add_witnesses(list, (uint64_t)content.bytes, content.size);
}

void python_code_list_witnesses(const struct interpreter *interpreter, uint64_t address,
                                witness_list *out)
{
    const struct python_layout *layout = &interpreter->layout;
    out->count = 0;
    add_witnesses(out, address + layout->object.type, WORD);
    add_witnesses(out, address + layout->object.size, WORD);
    add_witnesses(out, address + layout->code.flags, sizeof(uint32_t));
    add_witnesses(out, address + layout->code.first_line, sizeof(uint32_t));
    add_witnesses(out, address + layout->code.first_traceable, sizeof(uint32_t));
    add_text_witnesses(out, layout, address + layout->code.name);
    add_text_witnesses(out, layout, address + layout->code.file);
}

static bool find_unit(uint64_t start, uint32_t count, uint64_t pointer, int64_t *unit)
{
    *unit = (int64_t)(pointer - start) / UNIT_BYTES;
    return *unit >= -1 && *unit <= count;
}

bool python_code_unit(const struct python_code *code, uint64_t pointer, int64_t *unit)
{
    if (find_unit(code->instructions, code->count, pointer, unit))
        return true;
    uint64_t copies = code->copies ? peek_word(code->copies) : 0;
    for (uint64_t index = 1; index <= MIN(copies, MOST_COPIES); index++) {
        uint64_t start = peek_word(code->copies + index * WORD);
        if (start && find_unit(start, code->count, pointer, unit) && *unit >= 0 &&
            *unit < code->count)
            return true;
    }
    return false;
}

uint64_t python_code_shown_from(const struct python_code *code, uint64_t pointer)
{
    int64_t unit;
    if (code->is_generator || !python_code_unit(code, pointer, &unit) ||
        unit >= code->first_traceable)
        return 0;
    return pointer + (code->first_traceable - unit) * UNIT_BYTES;
}

const struct python_function *python_function(uint32_t number)
{
    return &known.functions.items[number - 1];
}
