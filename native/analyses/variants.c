#include "analyses/variants.h"

#include "stacks/code/stubs.h"
#include "support/map.h"

struct unwind_table *module_unwind_table(const struct loaded_module *module)
{
    static struct map by_blob;
    struct unwind_table *table = map_object(&by_blob, module->identity.blob, sizeof(*table));
    if (!table->file)
        unwind_table_read(table, module->file);
    return table;
}

bool module_function_at(const struct loaded_module *module, uint64_t address, struct interval *out)
{
    struct unwind_entry entry;
    if (unwind_table_find(module_unwind_table(module), address, &entry)) {
        *out = (struct interval){entry.start, entry.end};
        return true;
    }
    const struct symbol *symbol = symbols_at(loaded_module_symbols(module), address);
    if (symbol)
        *out = (struct interval){symbol->start, symbol->end};
    return symbol;
}

bool decode_next_in(const struct loaded_module *module, struct interval function,
                    struct decoded *instruction)
{
    return instruction->next < function.end &&
           decode_in_file(module->file, instruction->next, instruction);
}

struct variants variants_of(const struct loaded_module *module, uint64_t resolver)
{
    struct variants variants = {.at.next = resolver};
    module_function_at(module, resolver, &variants.resolver);
    return variants;
}

uint64_t variants_next(const struct loaded_module *module, struct variants *variants)
{
    while (decode_next_in(module, variants->resolver, &variants->at)) {
        uint64_t address = constant_loaded_by(&variants->at);
        struct interval function;
        if (address && module_function_at(module, address, &function) && function.start == address)
            return address;
    }
    return 0;
}
