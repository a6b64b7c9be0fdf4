#include "stacks/names/module_names.h"

#include <dwarf.h>
#include <inttypes.h>

#include "stacks/code/stubs.h"
#include "stacks/code/unwind_table.h"
#include "stacks/names/copies.h"
#include "stacks/names/declarations.h"
#include "stacks/names/go_names.h"
#include "stacks/names/lines.h"
#include "stacks/names/scopes.h"
#include "stacks/names/spelling.h"

/* How glibc's calls to itself are named. */
#define INTERNAL_PREFIX "__GI_"
#define MAX_CALLERS_NAMED 8

/* What a function's or an inlined call's entry says, which many addresses share. */
struct description {
    const char *name; /* As of an inlined call. */
    bool has_name, has_lines;
    struct source_line call, declared;
};

struct module_names {
    char *base_name;
    struct elf_file *file, *debug_file;
    struct debug_data *debug_data;
    struct symbols symbols;
    struct scopes *scopes;
    struct source_files source_files;
    struct copies copies;
    struct map entry_names; /* From a debug entry's address in memory to its name. */
    struct map symbol_names, stub_names, offset_names; /* Of code that has no entry. */
    struct map descriptions;   /* From a debug entry's address in memory to its description. */
    struct scope_chain chain;  /* At the latest address. */
    struct unwind_table table; /* Read at first need. */
    uint64_t main_address;
};

struct module_names *module_names_open(struct elf_file *file, const char *path,
                                       struct debug_search *search)
{
    struct module_names *module = allocate(sizeof(*module));
    module->base_name = format_text("%s", basename(path));
    module->file = file;
    module->source_files.search = search;
    if (!file)
        return module;
    module->main_address = find_main_from_entry(file);
    symbols_add(&module->symbols, file);
    module->debug_data = debug_data_find(search, file, path);
    debug_data_read(module->debug_data);
    module->source_files.data = module->debug_data;
    module->scopes = scopes_open(module->debug_data);
    module->debug_file = debug_data_symbols(module->debug_data);
    if (module->debug_file)
        symbols_add(&module->symbols, module->debug_file);
    symbols_index(&module->symbols);
    return module;
}

static void free_values(struct map *map)
{
    MAP_FOR_EACH(entry, map)
        free((void *)entry->value);
    map_free(map);
}

void module_names_close(struct module_names *module)
{
    free_values(&module->entry_names);
    free_values(&module->symbol_names);
    free_values(&module->stub_names);
    free_values(&module->offset_names);
    free_values(&module->descriptions);
    ARRAY_FREE(&module->chain.entries);
    source_files_free(&module->source_files);
    copies_free(&module->copies);
    unwind_table_free(&module->table);
    scopes_close(module->scopes);
    symbols_free(&module->symbols);
    debug_data_close(module->debug_data);
    elf_file_close(module->file);
    free(module->base_name);
    free(module);
}

static const char *without_internal_prefix(const char *name)
{
    size_t length = strlen(INTERNAL_PREFIX);
    return strncmp(name, INTERNAL_PREFIX, length) == 0 ? name + length : name;
}

/* The name to show for a function that is known as `name`. `here` is the symbol at its address,
 * or NULL where it is inlined. A clone or an inlined copy has no aliases, but its original may. */
static char *public_name(struct module_names *module, const char *name, const struct symbol *here)
{
    AUTO_FREE char *plain = without_suffixes(name);
    if (is_mangled(plain))
        return demangled(plain);
    const struct symbol *original = here && !strchr(here->name, '.') ? here : NULL;
    if (!original)
        original = symbols_named(&module->symbols, plain);
    if (!original || is_mangled(original->name))
        return format_text("%s", without_internal_prefix(plain));
    const struct symbol *best =
        symbols_best_alias(&module->symbols, original, without_internal_prefix(plain));
    return without_suffixes(without_internal_prefix(best->name));
}

static const struct ranges *unwind_entries(struct module_names *module)
{
    if (!module->table.file)
        unwind_table_read(&module->table, module->file);
    return unwind_table_functions(&module->table);
}

/* For code that has no symbol with a size. Without an unwind entry, what lies between two known
 * places counts as one function. */
static uint64_t function_start(struct module_names *module, uint64_t address)
{
    const struct range *entry = ranges_find(unwind_entries(module), address);
    if (entry)
        return entry->start;
    const uint64_t boundaries[] = {
        ranges_gap_start(unwind_entries(module), address),
        ranges_gap_start(&module->symbols.ranges, address),
        elf_section_header(elf_file_section_at(module->file, address)).sh_addr,
        module->file->header.e_entry,
    };
    uint64_t start = elf_file_base(module->file);
    for (size_t index = 0; index < COUNT_OF(boundaries); index++) {
        if (boundaries[index] > start && boundaries[index] <= address)
            start = boundaries[index];
    }
    return start;
}

static const struct symbol *symbol_at(struct module_names *module, uint64_t address)
{
    const struct symbol *symbol = symbols_at(&module->symbols, address);
    if (!symbol || symbol->has_size)
        return symbol;
    /* It ends where the unwind table starts another function, whose symbol was stripped. */
    const struct range *entry = ranges_find(unwind_entries(module), address);
    return entry && entry->start > symbol->start ? NULL : symbol;
}

static char *name_of_symbol(struct module_names *module, const struct symbol *symbol)
{
    if (symbol->is_go)
        return format_text("%s", symbol->name);
    return public_name(module, symbols_best_alias(&module->symbols, symbol, NULL)->name, symbol);
}

/* Takes the name over. */
static const char *keep(struct map *names, uint64_t key, char *name)
{
    map_put(names, key, (uint64_t)name);
    return name;
}

static const char *name_by_offset(struct module_names *module, uint64_t offset)
{
    return (const char *)map_get(&module->offset_names, offset)
               ?: keep(&module->offset_names, offset,
                       format_text("%s+0x%" PRIx64, module->base_name, offset));
}

static const char *name_without_debug_information(struct module_names *module, uint64_t address)
{
    const struct symbol *symbol = symbol_at(module, address);
    if (symbol)
        return (const char *)map_get(&module->symbol_names, (uint64_t)symbol)
                   ?: keep(&module->symbol_names, (uint64_t)symbol, name_of_symbol(module, symbol));
    uint64_t start = function_start(module, address);
    if (start == module->main_address && ranges_find(unwind_entries(module), address))
        return "main";
    return name_by_offset(module, start - elf_file_base(module->file));
}

/* NULL if it is not known where the stub leads. */
static const char *name_of_stub(struct module_names *module, uint64_t address)
{
    const char *known = (const char *)map_get(&module->stub_names, address);
    struct stub_target target;
    if (known || !find_stub_target(module->file, address, &target))
        return known;
    AUTO_FREE char *symbol = target.symbol ? demangled(target.symbol) : NULL;
    const char *name = symbol ?: name_without_debug_information(module, target.resolver);
    return keep(&module->stub_names, address, format_text("%s@plt", name));
}

static char *name_of_entry(struct module_names *module, Dwarf_Die *entry, const struct symbol *here,
                           unsigned depth);

/* Symbols tell lambdas apart, and the templates that are given them, which the names in debug
 * information do not. NULL to keep `declared`. */
static char *name_with_lambdas(struct module_names *module, Dwarf_Die *entry, const char *declared,
                               const struct symbol *here, unsigned depth)
{
    struct function_copies copies = {0};
    bool is_bare = is_bare_call_operator(entry);
    if (!here && (is_bare || mentions_lambda(declared))) {
        copies = copies_of(&module->copies, entry);
        here = copies.start ? symbol_at(module, copies.start) : NULL;
    }
    if (here && is_mangled(here->name)) {
        AUTO_FREE char *name = public_name(module, here->name, here);
        return is_bare || mentions_lambda(name) ? TAKE(name, NULL) : NULL;
    }
    if (!copies.number || depth == MAX_CALLERS_NAMED)
        return NULL;
    /* Its caller is the function that it is in, or a template whose arguments name that. */
    uint64_t start = dwarf_tag(&copies.first_caller) == DW_TAG_subprogram
                         ? scope_start(&copies.first_caller)
                         : 0;
    AUTO_FREE char *caller = name_of_entry(module, &copies.first_caller,
                                           start ? symbol_at(module, start) : NULL, depth + 1);
    return format_text("%s::{callable#%u}::%s", caller ?: "", copies.number, declared);
}

static char *name_of_entry(struct module_names *module, Dwarf_Die *entry, const struct symbol *here,
                           unsigned depth)
{
    const char *symbol = declared_symbol(entry);
    if (symbol)
        return public_name(module, symbol, here);
    AUTO_FREE char *name = declared_name(module->scopes, entry);
    char *better = name ? name_with_lambdas(module, entry, name, here, depth) : NULL;
    if (better)
        return better;
    if (!name || strpbrk(name, ":<"))
        return TAKE(name, NULL);
    return public_name(module, name, here);
}

/* NULL if the entry has no name. */
static const char *remembered_name(struct module_names *module, Dwarf_Die *entry,
                                   const struct symbol *here)
{
    Dwarf_Attribute attribute;
    Dwarf_Die inlined = *entry;
    if (!here)
        dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), &inlined);
    uint64_t key = (uint64_t)inlined.addr;
    char *name = (char *)map_get(&module->entry_names, key);
    if (!name && (name = name_of_entry(module, entry, here, 0)))
        map_put(&module->entry_names, key, (uint64_t)name);
    return name;
}

static struct description *description_of(struct module_names *module, Dwarf_Die *entry)
{
    return map_object(&module->descriptions, (uint64_t)entry->addr, sizeof(struct description));
}

static const char *name_of_call(struct module_names *module, Dwarf_Die *call)
{
    struct description *known = description_of(module, call);
    if (!TAKE(known->has_name, true))
        known->name = remembered_name(module, call, NULL);
    return known->name;
}

static void add_declared_names(struct module_names *module, uint64_t address,
                               struct code_names *found)
{
    struct scope_chain *chain = &module->chain;
    scopes_at(module->scopes, address, chain);
    if (!chain->entries.count)
        return;
    Dwarf_Die *function = &chain->entries.items[0];
    ARRAY_PUSH(&found->names, remembered_name(module, function, symbol_at(module, address))
                                  ?: name_without_debug_information(module, address));
    found->is_main = is_declared_main(function);
    for (size_t depth = 1; depth < chain->entries.count; depth++) {
        const char *name = name_of_call(module, &chain->entries.items[depth]);
        if (name)
            ARRAY_PUSH(&found->names, name);
    }
}

struct code_names module_names_at(struct module_names *module, uint64_t offset)
{
    struct code_names found = {0};
    uint64_t address;
    if (!module->file || !elf_file_address_of(module->file, offset, &address)) {
        ARRAY_PUSH(&found.names, name_by_offset(module, 0));
        return found;
    }
    if (go_add_names(&module->symbols.go, address, &found))
        return found;
    const char *stub = is_in_plt(module->file, address) ? name_of_stub(module, address) : NULL;
    if (stub)
        ARRAY_PUSH(&found.names, stub);
    else if (module->scopes)
        add_declared_names(module, address, &found);
    if (found.names.count == 0)
        ARRAY_PUSH(&found.names, name_without_debug_information(module, address));
    found.is_main |= strcmp(found.names.items[0], "main") == 0;
    return found;
}

static uint64_t start_without_debug_information(struct module_names *module, uint64_t address)
{
    if (is_in_plt(module->file, address))
        return start_of_stub(module->file, address);
    const struct symbol *symbol = symbol_at(module, address);
    if (!symbol)
        return function_start(module, address);
    const char *cold = symbol_cold_suffix(symbol);
    AUTO_FREE char *whole =
        cold ? format_text("%.*s", (int)(cold - symbol->name), symbol->name) : NULL;
    return ((whole ? symbols_named(&module->symbols, whole) : NULL) ?: symbol)->start;
}

/* It leaves out the calls that add_declared_names does. */
static void add_lines(struct module_names *module, struct scope_chain *chain,
                      struct code_lines *found)
{
    struct source_files *files = &module->source_files;
    ARRAY_PUSH(&found->functions, (struct function_lines){0});
    for (size_t depth = 0; depth < chain->entries.count; depth++) {
        Dwarf_Die *entry = &chain->entries.items[depth];
        if (depth > 0 && !name_of_call(module, entry))
            continue;
        struct description *known = description_of(module, entry);
        if (!TAKE(known->has_lines, true)) {
            known->call = depth ? line_of_inlined_call(files, entry) : (struct source_line){0};
            known->declared = line_of_declaration(files, entry);
        }
        if (depth > 0) {
            found->functions.items[found->functions.count - 1].at = known->call;
            ARRAY_PUSH(&found->functions, (struct function_lines){0});
        }
        found->functions.items[found->functions.count - 1].declared = known->declared;
    }
    found->functions.items[found->functions.count - 1].at =
        line_of_address(files, &chain->unit, found->address);
}

struct code_lines module_lines_at(struct module_names *module, uint64_t offset)
{
    struct code_lines found = {0};
    if (!module->file || !elf_file_address_of(module->file, offset, &found.address) ||
        go_add_lines(&module->symbols.go, &module->source_files, &found))
        return found;
    struct scope_chain *chain = &module->chain;
    if (module->scopes)
        scopes_at(module->scopes, found.address, chain);
    if (chain->unit.addr)
        add_lines(module, chain, &found);
    if (chain->entries.count)
        found.function_start = scope_start(&chain->entries.items[0]);
    if (!found.function_start)
        found.function_start = start_without_debug_information(module, found.address);
    return found;
}

struct code_position module_position_at(struct module_names *module, uint64_t offset)
{
    struct code_lines go = {0};
    if (!module->file || !elf_file_address_of(module->file, offset, &go.address))
        return (struct code_position){0};
    struct code_position found = {.address = go.address};
    Dwarf_Die unit;
    if (go_add_lines(&module->symbols.go, &module->source_files, &go)) {
        found.at = go.functions.items[go.functions.count - 1].at;
        ARRAY_FREE(&go.functions);
    } else if (module->scopes && scopes_unit_at(module->scopes, found.address, &unit)) {
        found.at = line_of_address(&module->source_files, &unit, found.address);
    }
    return found;
}

struct code_extent module_extent_at(struct module_names *module, uint64_t offset)
{
    uint64_t address;
    if (!module->file || !elf_file_address_of(module->file, offset, &address))
        return (struct code_extent){offset, 1, false, false};
    if (is_in_plt(module->file, address))
        return (struct code_extent){offset, 1, start_of_stub(module->file, address) == address,
                                    true};
    const Elf64_Phdr *segment = elf_file_segment_at(module->file, address);
    Elf64_Shdr section = elf_section_header(elf_file_section_at(module->file, address));
    uint64_t start = address, end = address + 1;
    if (section.sh_size) {
        start = section.sh_addr;
        end = start + section.sh_size;
    } else if (segment) {
        start = segment->p_vaddr;
        end = start + segment->p_filesz;
    }
    ranges_narrow(&module->symbols.ranges, address, &start, &end);
    const struct symbol *symbol = symbol_at(module, address);
    if (!symbol || !symbol->has_size)
        ranges_narrow(unwind_entries(module), address, &start, &end);
    uint64_t entry = module->file->header.e_entry;
    if (!symbol && entry > start && entry < end)
        *(entry <= address ? &start : &end) = entry;
    bool starts_function = start == (symbol ? symbol->start : function_start(module, address));
    return (struct code_extent){offset - (address - start), end - start, starts_function, false};
}

struct inlined_search {
    struct module_names *module;
    const char *name;
    const char *word;   /* That any mangled symbol of that name has; or NULL. */
    struct map matches; /* By the address of a remembered name: whether it is the one, plus 1. */
    struct code_offsets found;
};

static bool is_wanted(struct inlined_search *search, Dwarf_Die *call)
{
    /* Demangling them all would take most of the time. */
    const char *symbol = declared_symbol(call);
    if (search->word && symbol && is_mangled(symbol) && !strstr(symbol, search->word))
        return false;
    const char *name = remembered_name(search->module, call, NULL);
    if (!name)
        return false;
    if (!map_get(&search->matches, (uint64_t)name)) {
        AUTO_FREE char *shown = foldable(name);
        bool matches =
            strcmp(shown, search->name) == 0 || (symbol && !strcmp(symbol, search->name));
        map_put(&search->matches, (uint64_t)name, matches + 1);
    }
    return map_get(&search->matches, (uint64_t)name) - 1;
}

static void note_inlined_call(void *context, Dwarf_Die *call, uint64_t address)
{
    struct inlined_search *search = context;
    uint64_t offset;
    struct go_function listed;
    if (!go_function_at(&search->module->symbols.go, address, &listed) && is_wanted(search, call) &&
        elf_file_offset_of(search->module->file, address, &offset))
        ARRAY_PUSH(&search->found.all, offset);
}

struct code_offsets module_inlined_calls(struct module_names *module, const char *name)
{
    struct inlined_search search = {.module = module, .name = name, .word = unmangled_word(name)};
    if (module->scopes)
        scopes_visit_inlined_calls(module->scopes, note_inlined_call, &search);
    map_free(&search.matches);
    go_add_inlined_calls(&module->symbols.go, name, &search.found);
    return search.found;
}

struct elf_file *module_file(struct module_names *module)
{
    return module->file;
}

const Elf_Data *module_separate_debug_frame(struct module_names *module)
{
    struct elf_file *file = module->debug_file;
    return file ? elf_file_section_data(file, elf_file_section(file, ".debug_frame")) : NULL;
}

struct elf_file *module_debug_file(struct module_names *module)
{
    return module->debug_file ?: module->file;
}

struct debug_data *module_debug_data(struct module_names *module)
{
    return module->debug_data;
}

struct scopes *module_scopes(struct module_names *module)
{
    return module->scopes;
}

const struct symbols *module_symbols(struct module_names *module)
{
    return &module->symbols;
}

char *module_symbol_name(struct module_names *module, const struct symbol *symbol)
{
    AUTO_FREE char *name = name_of_symbol(module, symbol);
    return foldable(name);
}
