#include "analyses/costs/scopes.h"

#include <sys/param.h>

#include "analyses/analysis.h"
#include "analyses/costs/generated_scopes.h"
#include "support/lasting.h"

struct extent {
    uint64_t start, end;
    struct spot first;
};

struct known_module {
    struct loaded_module module;
    bool has_asked;               /* For all that the controller knows. */
    ARRAY(struct extent) extents; /* By address. */
    /* Those of one address, of which there may be too many to keep sorted. */
    ARRAY(struct extent) points;
    struct map point_numbers;
};

static LASTING struct {
    ARRAY(struct known_module *) modules;
    struct map scopes; /* By the controller's number. */
    ARRAY(uint64_t) wanted, places;
    uint64_t changes; /* Of the modules that are loaded. */
} known;

static struct map loaded; /* From a loaded module to what is known of it. */

static bool holds(const struct known_module *in, size_t index, uint64_t address)
{
    return index < in->extents.count && address >= in->extents.items[index].start &&
           address < in->extents.items[index].end;
}

static struct known_module *module_at(uint64_t address)
{
    return (struct known_module *)map_get(&loaded, (uint64_t)loaded_module_at(address));
}

static const struct extent *find_extent(uint64_t address)
{
    static _Thread_local struct {
        const struct known_module *in;
        size_t index;
        uint64_t changes;
    } latest;
    if (latest.in && latest.changes == known.changes && holds(latest.in, latest.index, address))
        return &latest.in->extents.items[latest.index];
    const struct known_module *in = latest.in = module_at(address);
    if (!in)
        return NULL;
    latest.changes = known.changes;
    latest.index = ARRAY_COUNT_UNTIL(&in->extents, start, address) - 1;
    if (holds(in, latest.index, address))
        return &in->extents.items[latest.index];
    uint64_t number = map_get(&in->point_numbers, address);
    return number ? &in->points.items[number - 1] : NULL;
}

static void add_extent(struct known_module *in, const struct extent *extent)
{
    if (extent->end - extent->start == 1) {
        ARRAY_PUSH(&in->points, *extent);
        map_put(&in->point_numbers, extent->start, in->points.count);
        return;
    }
    size_t index = ARRAY_COUNT_UNTIL(&in->extents, start, extent->start);
    ARRAY_RESERVE(&in->extents, in->extents.count + 1);
    struct extent *slot = &in->extents.items[index];
    memmove(slot + 1, slot, (in->extents.count++ - index) * sizeof(*slot));
    *slot = *extent;
}

static struct scope *intern_scope(const struct scope_answer *answer)
{
    const uint64_t *levels = answer->levels.items;
    struct scope *scope = (struct scope *)map_get(&known.scopes, answer->scope);
    if (scope)
        return scope;
    scope = allocate(sizeof(*scope) + answer->levels.count * sizeof(struct level));
    scope->number = known.scopes.count + 1;
    scope->function = answer->function;
    scope->depth = answer->levels.count;
    scope->is_stub = answer->is_stub;
    for (size_t depth = 0; depth < answer->levels.count; depth++)
        scope->levels[depth] =
            (struct level){ledger_account(levels[depth] >> 8), levels[depth] & 0xff};
    map_put(&known.scopes, answer->scope, (uint64_t)scope);
    return scope;
}

static void add_answer(struct known_module *in, const struct scope_answer *answer, uint64_t start)
{
    add_extent(in, &(struct extent){
                       .start = start,
                       .end = start + answer->size,
                       .first = {intern_scope(answer),
                                 {answer->module, answer->place},
                                 .is_entry = answer->starts_function},
                   });
}

/* `shift` leads from the places in the question to their addresses. */
static void ask(struct known_module *in, uint64_t shift)
{
    const struct loaded_module *module = &in->module;
    ASK(scope_question,
        {module_file_of(&module->identity), {known.places.items, known.places.count}});
    for (const struct scope_answer *answer; (answer = NEXT_ANSWER(scope_answer));)
        add_answer(in, answer, answer->place + shift);
}

/* The runs of a program use much the same functions, so one question saves hundreds. */
static void ask_what_is_known(struct known_module *in)
{
    const struct loaded_module *module = &in->module;
    if (TAKE(in->has_asked, true))
        return;
    ASK(known_scopes_question, {module_file_of(&module->identity)});
    for (const struct scope_answer *answer; (answer = NEXT_ANSWER(scope_answer));) {
        uint64_t start = loaded_module_address(module, answer->place);
        if (start >= module->start && start + answer->size <= module->end && !find_extent(start))
            add_answer(in, answer, start);
    }
}

struct scope *scopes_of_label(const char *label, uint64_t place, uint64_t *module)
{
    ASK(scope_question, {{.path = label}, {&place, 1}});
    const struct scope_answer *answer = NEXT_ANSWER(scope_answer);
    if (module)
        *module = answer->module;
    return intern_scope(answer);
}

/* NULL for generated code. */
static struct known_module *locate(uint64_t address, uint64_t *place)
{
    struct known_module *in = module_at(address);
    return in && elf_file_offset_of(in->module.file, address - in->module.bias, place) ? in : NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void scopes_want(uint64_t address)
{
    uint64_t place;
    if (!find_extent(address) && locate(address, &place))
        ARRAY_PUSH(&known.wanted, address);
}

void scopes_learn(void)
{
    if (!known.wanted.count)
        return;
    size_t count = TAKE(known.wanted.count, 0);
    const uint64_t *wanted = known.wanted.items;
    qsort(known.wanted.items, count, sizeof(*wanted), compare_addresses);
    for (size_t index = 0; index < count;) {
        uint64_t place = 0;
        struct known_module *module = locate(wanted[index], &place);
        uint64_t shift = wanted[index] - place;
        ask_what_is_known(module);
        known.places.count = 0;
        do {
            if (!find_extent(wanted[index]))
                ARRAY_PUSH(&known.places, place);
        } while (++index < count && locate(wanted[index], &place) == module &&
                 wanted[index] - place == shift);
        if (known.places.count)
            ask(module, shift);
    }
}

struct spot scopes_find(uint64_t address)
{
    const struct extent *extent = find_extent(address);
    uint64_t place;
    if (!extent && !locate(address, &place))
        return generated_scopes_find(address);
    if (!extent) {
        scopes_want(address);
        scopes_learn();
        extent = find_extent(address);
        ASSERT(extent);
    }
    struct spot spot = extent->first;
    spot.place.offset += address - extent->start;
    spot.address = address;
    spot.room = extent->end - address;
    spot.is_entry &= address == extent->start;
    return spot;
}

bool scopes_cover(uint64_t start, uint64_t end)
{
    for (const struct extent *extent; start < end && (extent = find_extent(start));)
        start = extent->end;
    return start >= end;
}

struct code_region scopes_region_at(uint64_t address)
{
    const struct extent *extent = find_extent(address);
    return extent ? (struct code_region){extent->start, extent->end}
                  : generated_scopes_region_at(address);
}

static bool is_same_module(const struct loaded_module *a, const struct loaded_module *b)
{
    return a->start == b->start && a->end == b->end && a->bias == b->bias &&
           a->identity.blob == b->identity.blob && a->identity.path == b->identity.path &&
           a->identity.is_program == b->identity.is_program;
}

static struct known_module *known_module_for(const struct loaded_module *module)
{
    ARRAY_FOR_EACH(each, &known.modules)
        if (is_same_module(&(*each)->module, module))
            return *each;
    struct known_module *added = allocate(sizeof(*added));
    added->module = *module;
    ARRAY_PUSH(&known.modules, added);
    return added;
}

void scopes_add_module(struct loaded_module *module)
{
    known.changes++;
    map_put(&loaded, (uint64_t)module, (uint64_t)known_module_for(module));
}

void scopes_remove_module(struct loaded_module *module)
{
    known.changes++;
    map_remove(&loaded, (uint64_t)module);
}
