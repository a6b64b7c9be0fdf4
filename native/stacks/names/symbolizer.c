#include "stacks/names/symbolizer.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "stacks/names/evaluators.h"
#include "stacks/names/module_names.h"
#include "stacks/names/spelling.h"
#include "support/printable.h"

#define MOST_NOTES 16

struct code_source {
    uint32_t blob; /* 0 for code that is in no ELF file. */
    char *path;    /* NULL for that code, which has the next two from its label. */
    char *function, *source_file;
    char *base_name;
    bool is_program;
    struct module_names *module;       /* Read for the first frame. */
    struct map frames, located_frames; /* By place. */
    struct map functions;              /* By the address of the name that the module gave. */
};

struct symbolizer {
    struct log *log;
    struct debug_search *search;
    /* The keys are hashes, which 64 bits keep apart. */
    struct map sources, functions, name_numbers;
    ARRAY(char *) notes;
};

struct symbolizer *symbolizer_new(struct log *log, const char *debug_directories)
{
    struct symbolizer *symbolizer = allocate(sizeof(*symbolizer));
    symbolizer->log = log;
    symbolizer->search = debug_search_new(log, debug_directories);
    return symbolizer;
}

struct debug_search *symbolizer_search(struct symbolizer *symbolizer)
{
    return symbolizer->search;
}

static void free_source(struct code_source *source)
{
    MAP_FOR_EACH(entry, &source->frames)
        free((void *)entry->value);
    map_free(&source->frames);
    MAP_FOR_EACH(entry, &source->located_frames)
        free((void *)entry->value);
    map_free(&source->located_frames);
    map_free(&source->functions);
    if (source->module)
        module_names_close(source->module);
    free(source->function);
    free(source->source_file);
    free(source->base_name);
    free(source->path);
    free(source);
}

void symbolizer_free(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    MAP_FOR_EACH(entry, &symbolizer->sources)
        free_source((struct code_source *)entry->value);
    MAP_FOR_EACH(entry, &symbolizer->functions) {
        struct function *function = (struct function *)entry->value;
        free((char *)function->name);
        free(function);
    }
    ARRAY_FOR_EACH(note, &symbolizer->notes)
        free(*note);
    ARRAY_FREE(&symbolizer->notes);
    map_free(&symbolizer->sources);
    map_free(&symbolizer->functions);
    map_free(&symbolizer->name_numbers);
    debug_search_free(symbolizer->search);
    free(symbolizer);
}

void symbolizer_add_note(struct symbolizer *symbolizer, const char *note)
{
    ARRAY_FOR_EACH(known, &symbolizer->notes)
        if (strcmp(*known, note) == 0)
            return;
    if (symbolizer->notes.count < MOST_NOTES)
        ARRAY_PUSH(&symbolizer->notes, format_text("%s", note));
}

char *symbolizer_take_note(struct symbolizer *symbolizer)
{
    char **notes = symbolizer->notes.items;
    if (!symbolizer->notes.count)
        return NULL;
    char *oldest = notes[0];
    memmove((void *)notes, (void *)(notes + 1), --symbolizer->notes.count * sizeof(*notes));
    return oldest;
}

static uint64_t hash_text(const char *text, uint64_t seed)
{
    return XXH64(text, strlen(text), seed);
}

static void read_label(struct code_source *source, const char *label)
{
    const char *newline = strchrnul(label, '\n');
    source->function = format_text("%.*s", (int)(newline - label), label);
    AUTO_FREE char *file = *newline ? format_text("%s", newline + 1) : NULL;
    char *module = file ? strchr(file, '\n') : NULL;
    if (module)
        *module++ = '\0';
    source->source_file = file ? printable_copy(file) : NULL;
    source->base_name = module ? foldable(module) : allocate(1);
}

struct code_source *symbolizer_module(struct symbolizer *symbolizer,
                                      const struct module_identity *identity)
{
    const uint32_t numbers[] = {identity->blob, identity->is_program};
    uint64_t key = hash_text(identity->path, XXH64(numbers, sizeof(numbers), 0));
    struct code_source *source = (struct code_source *)map_get(&symbolizer->sources, key);
    if (source)
        return source;
    source = allocate(sizeof(*source));
    source->blob = identity->blob;
    source->is_program = identity->is_program;
    if (identity->blob) {
        source->path = format_text("%s", identity->path);
        source->base_name = foldable(basename(source->path));
    } else {
        read_label(source, identity->path);
    }
    map_put(&symbolizer->sources, key, (uint64_t)source);
    return source;
}

const char *code_source_path(const struct code_source *source)
{
    return source->path;
}

static size_t bare_length(const char *name, const char *module)
{
    AUTO_FREE char *ending = format_text(" (%s)", module);
    size_t length = strlen(name), rest = length - strlen(ending);
    return rest < length && strcmp(name + rest, ending) == 0 ? rest : length;
}

static const struct function *intern(struct symbolizer *symbolizer, const char *raw_name,
                                     const char *module)
{
    AUTO_FREE char *name = foldable(raw_name);
    uint64_t name_key = hash_text(name, 0), key = hash_text(module, name_key);
    struct function *function = (struct function *)map_get(&symbolizer->functions, key);
    if (function)
        return function;
    if (!map_get(&symbolizer->name_numbers, name_key))
        map_put(&symbolizer->name_numbers, name_key, symbolizer->name_numbers.count + 1);
    function = allocate(sizeof(*function));
    function->name = TAKE(name, NULL);
    function->module = module;
    function->bare_length = bare_length(function->name, module);
    function->only_evaluates = python_only_evaluates(function->name);
    function->name_number = map_get(&symbolizer->name_numbers, name_key);
    map_put(&symbolizer->functions, key, (uint64_t)function);
    return function;
}

const struct function *symbolizer_label(struct symbolizer *symbolizer, const char *name)
{
    return intern(symbolizer, name, "");
}

struct module_names *symbolizer_module_names(struct symbolizer *symbolizer,
                                             struct code_source *source)
{
    if (source->path && !source->module)
        source->module = module_names_open(elf_file_from_blob(symbolizer->log, source->blob),
                                           source->path, symbolizer->search);
    return source->module;
}

static struct code_names look_up(struct symbolizer *symbolizer, struct code_source *source,
                                 uint64_t place)
{
    if (source->path)
        return module_names_at(symbolizer_module_names(symbolizer, source), place);
    struct code_names found = {0};
    ARRAY_PUSH(&found.names, *source->function ? source->function : "[unknown]");
    return found;
}

static const struct function *function_named(struct symbolizer *symbolizer,
                                             struct code_source *source, const char *name)
{
    const struct function *function = (void *)map_get(&source->functions, (uint64_t)name);
    if (!function) {
        function = intern(symbolizer, name, source->base_name);
        map_put(&source->functions, (uint64_t)name, (uint64_t)function);
    }
    return function;
}

const struct named_frame *symbolizer_name(struct symbolizer *symbolizer, struct code_source *source,
                                          uint64_t place)
{
    struct named_frame *frame = (struct named_frame *)map_get(&source->frames, place);
    if (frame)
        return frame;
    struct code_names found = look_up(symbolizer, source, place);
    frame = allocate(sizeof(*frame) + found.names.count * sizeof(const struct function *));
    frame->is_main = found.is_main && source->is_program;
    ARRAY_FOR_EACH(name, &found.names)
        frame->functions[frame->count++] = function_named(symbolizer, source, *name);
    ARRAY_FREE(&found.names);
    map_put(&source->frames, place, (uint64_t)frame);
    return frame;
}

const struct located_frame *symbolizer_locate(struct symbolizer *symbolizer,
                                              struct code_source *source, uint64_t place)
{
    struct located_frame *frame = (struct located_frame *)map_get(&source->located_frames, place);
    if (frame)
        return frame;
    size_t count = symbolizer_name(symbolizer, source, place)->count;
    struct code_lines found = {.address = place, .function_start = place};
    if (source->module)
        found = module_lines_at(source->module, place);
    frame = allocate(sizeof(*frame) + count * sizeof(*frame->functions));
    frame->address = found.address;
    frame->function_start = found.function_start;
    for (size_t index = 0; index < count && index < found.functions.count; index++)
        frame->functions[index] = found.functions.items[index];
    if (source->source_file) {
        frame->address = frame->function_start = 0;
        frame->functions[0].at = (struct source_line){source->source_file, place};
        frame->functions[0].declared.file = source->source_file;
    }
    ARRAY_FREE(&found.functions);
    map_put(&source->located_frames, place, (uint64_t)frame);
    return frame;
}

struct code_position symbolizer_position(struct symbolizer *symbolizer, struct code_source *source,
                                         uint64_t place)
{
    if (source->path)
        return module_position_at(symbolizer_module_names(symbolizer, source), place);
    const struct located_frame *frame = symbolizer_locate(symbolizer, source, place);
    return (struct code_position){frame->address, frame->functions[0].at};
}
