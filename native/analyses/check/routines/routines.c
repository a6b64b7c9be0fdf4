#include "analyses/check/routines/routines.h"

#include "analyses/heap/tracking/allocators.h"
#include "analyses/validity/validity.h"
#include "analyses/variants.h"
#include "stacks/code/stubs.h"

/* The most padding between two functions of which one runs on into the other. */
#define MOST_PADDING_BYTES 64

/* A module with routines. */
struct library {
    const struct loaded_module *module;
    struct map variants; /* By linked address. */
};

struct variant {
    struct library *library;
    const struct routine *routine; /* NULL if it has no name. */
    uint64_t start, resolver;      /* As linked. */
};

/* A function, and those that it jumps to. */
struct body {
    ARRAY(struct interval) parts; /* As linked. */
    bool compares_vectors;
};

static struct {
    ARRAY(struct library *) libraries;
    struct intervals exempt;
    bool lack_names;
} routines;

static bool compares_vectors(ZydisMnemonic mnemonic)
{
    const char *name = ZydisMnemonicGetString(mnemonic);
    name += name[0] == 'v';
    return strncmp(name, "pcmp", strlen("pcmp")) == 0 ||
           strncmp(name, "ptest", strlen("ptest")) == 0;
}

static bool add_part(struct library *library, uint64_t address, struct body *body)
{
    struct interval function;
    ARRAY_FOR_EACH(part, &body->parts)
        if (address >= part->start && address < part->end)
            return true;
    if (is_in_plt(library->module->file, address) ||
        !module_function_at(library->module, address, &function))
        return false;
    ARRAY_PUSH(&body->parts, function);
    return true;
}

static void read_body(struct library *library, uint64_t start, struct body *body)
{
    add_part(library, start, body);
    for (size_t index = 0; index < body->parts.count; index++) {
        struct interval part = body->parts.items[index];
        bool runs_on = false;
        for (struct decoded each = {.next = part.start};
             decode_next_in(library->module, part, &each);) {
            ZydisInstructionCategory category = each.form.meta.category;
            body->compares_vectors |= compares_vectors(each.form.mnemonic);
            if ((category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR) &&
                each.operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
                add_part(library, decoded_target(&each, 0), body);
            if (each.form.mnemonic != ZYDIS_MNEMONIC_NOP)
                runs_on = category == ZYDIS_CATEGORY_DATAXFER;
        }
        for (uint64_t skipped = 0; runs_on && skipped <= MOST_PADDING_BYTES; skipped++)
            runs_on = !add_part(library, part.end + skipped, body);
    }
}

static void exempt_body(struct library *library, uint64_t start)
{
    struct body body = {0};
    read_body(library, start, &body);
    uint64_t bias = library->module->bias;
    ARRAY_FOR_EACH(part, &body.parts) {
        validity_exempt_code(bias + part->start, bias + part->end, true);
        intervals_add(&routines.exempt, bias + part->start, bias + part->end);
    }
    ARRAY_FREE(&body.parts);
}

/* Other resolvers pick routines that copy, or compute. */
static bool picks_string_routine(struct library *library, uint64_t resolver)
{
    struct body body = {0};
    MAP_FOR_EACH(entry, &library->variants) {
        if (((const struct variant *)entry->value)->resolver == resolver &&
            !body.compares_vectors) {
            body.parts.count = 0;
            read_body(library, entry->key, &body);
        }
    }
    ARRAY_FREE(&body.parts);
    return body.compares_vectors;
}

/* A processor runs one variant of each, so the others' code is seldom read. */
static void on_first_entry(void *context, const struct registers *registers)
{
    const struct variant *variant = context;
    probe_remove(registers->rip);
    if (variant->routine)
        validity_visit_at(registers->rip, routine_check, (void *)variant->routine);
    else if (picks_string_routine(variant->library, variant->resolver))
        routines.lack_names = true;
    else
        return;
    exempt_body(variant->library, variant->start);
}

static void add_variant(struct variant found)
{
    struct library *library = found.library;
    if (map_get(&library->variants, found.start))
        return;
    struct variant *variant = map_object(&library->variants, found.start, sizeof(*variant));
    *variant = found;
    if (!found.routine || found.routine->check)
        probe_add(library->module->bias + found.start, on_first_entry, variant);
}

static void add_variants(struct library *library, uint64_t resolver, const struct routine *routine)
{
    struct variants all = variants_of(library->module, resolver);
    for (uint64_t start; (start = variants_next(library->module, &all));)
        add_variant((struct variant){library, routine, start, resolver});
}

static const struct routine *routine_named(const char *name)
{
    size_t length = strcspn(name, "@");
    for (const struct routine *each = string_routines; each->name; each++)
        if (strncmp(name, each->name, length) == 0 && !each->name[length])
            return each;
    return NULL;
}

/* A library with resolvers builds its other routines from those. */
static void add_named(struct library *library)
{
    struct symbols *symbols = loaded_module_symbols(library->module);
    const struct symbol *sample = symbols_named(symbols, "strlen");
    ARRAY_FOR_EACH(symbol, &symbols->all) {
        if (!sample || symbol->is_indirect != sample->is_indirect || symbol->is_label)
            continue;
        const struct routine *routine = routine_named(symbol->name);
        if (routine && symbol->is_indirect)
            add_variants(library, symbol->start, routine);
        else if (routine)
            add_variant((struct variant){library, routine, symbol->start, .resolver = 0});
    }
}

static void add_unnamed(void *library, uint64_t slot, const struct stub_target *target)
{
    (void)slot;
    if (target->resolver)
        add_variants(library, target->resolver, NULL);
}

/* The loader has copies of its own, and often no symbols for them. */
static void exempt_scanning_functions(struct library *library)
{
    ARRAY_FOR_EACH(function, &unwind_table_functions(module_unwind_table(library->module))->all) {
        struct interval code = {function->start, function->end};
        bool has_mask = false, calls = false;
        for (struct decoded each = {.next = code.start};
             !calls && decode_next_in(library->module, code, &each);) {
            has_mask |= each.form.mnemonic == ZYDIS_MNEMONIC_PMOVMSKB ||
                        each.form.mnemonic == ZYDIS_MNEMONIC_VPMOVMSKB ||
                        each.form.mnemonic == ZYDIS_MNEMONIC_KMOVD;
            calls = each.form.mnemonic == ZYDIS_MNEMONIC_CALL;
        }
        if (has_mask && !calls)
            exempt_body(library, code.start);
    }
}

static void visit_loader_calls(const struct loaded_module *module)
{
    for (const struct routine *each = loader_calls; each->name; each++) {
        uint64_t address = address_of_function(module, each->name);
        if (address)
            validity_visit_at(address, routine_check, (void *)each);
    }
}

void routines_probe(const struct loaded_module *module)
{
    bool is_loader = is_glibc_loader(module);
    bool is_static = module->identity.is_program && !elf_file_segment(module->file, PT_INTERP);
    if (!is_loader && !is_static && !address_of_function(module, "__libc_start_main"))
        return;
    struct library *library = allocate(sizeof(*library));
    library->module = module;
    ARRAY_PUSH(&routines.libraries, library);
    add_named(library);
    visit_loader_calls(module);
    if (is_loader)
        exempt_scanning_functions(library);
    else if (!library->variants.count)
        for_each_slot(module->file, add_unnamed, library);
}

void routines_forget(struct loaded_module *module)
{
    intervals_remove(&routines.exempt, module->start, module->end);
    ARRAY_FOR_EACH(library, &routines.libraries)
        if ((*library)->module == module)
            map_free(&(*library)->variants);
}

const struct routine *routines_at(uint64_t pc, uint64_t *start)
{
    ARRAY_FOR_EACH(each, &routines.libraries) {
        const struct loaded_module *module = (*each)->module;
        struct interval function;
        if (pc < module->start || pc >= module->end ||
            !module_function_at(module, pc - module->bias, &function))
            continue;
        const struct variant *variant = (void *)map_get(&(*each)->variants, function.start);
        if (!variant || !variant->routine)
            return NULL;
        *start = module->bias + function.start;
        return variant->routine;
    }
    return NULL;
}

bool routines_hold(uint64_t pc)
{
    return intervals_overlap(&routines.exempt, pc, pc + 1);
}

bool routines_lack_names(void)
{
    return routines.lack_names;
}
