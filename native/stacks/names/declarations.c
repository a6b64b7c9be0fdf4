#include "stacks/names/declarations.h"

#include <dwarf.h>

#include "stacks/names/spelling.h"
#include "support/memory.h"

#define MAX_REFERENCES 16

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

const char *declared_symbol(Dwarf_Die *function)
{
    return text_of(function, DW_AT_linkage_name) ?: text_of(function, DW_AT_MIPS_linkage_name);
}

bool is_declared_main(Dwarf_Die *function)
{
    return dwarf_hasattr_integrate(function, DW_AT_main_subprogram);
}

/* The entry that stands where the source declared it. */
static Dwarf_Die declaration_of(Dwarf_Die entry)
{
    for (int count = 0; count < MAX_REFERENCES; count++) {
        Dwarf_Attribute attribute;
        Dwarf_Die target;
        Dwarf_Attribute *reference = dwarf_attr(&entry, DW_AT_abstract_origin, &attribute)
                                         ?: dwarf_attr(&entry, DW_AT_specification, &attribute);
        if (!dwarf_formref_die(reference, &target))
            break;
        entry = target;
    }
    return entry;
}

/* Entries have no link to their parent, but come in order: the child that holds an entry is the
 * last one that does not start after it. */
static bool find_child_towards(Dwarf_Die *parent, const Dwarf_Die *target, Dwarf_Die *child)
{
    if (dwarf_child(parent, child) != 0)
        return false;
    Dwarf_Die next;
    while (child->addr < target->addr && dwarf_siblingof(child, &next) == 0 &&
           next.addr <= target->addr)
        *child = next;
    return child->addr < target->addr;
}

static char *qualified(const char *prefix, const char *name)
{
    AUTO_FREE char *canonical = with_canonical_types(name);
    return prefix ? format_text("%s::%s", prefix, canonical) : TAKE(canonical, NULL);
}

static char *prefix_of(Dwarf_Die entry, int depth);

/* The prefix of what is declared inside a scope. A function's locals start afresh. */
static char *prefix_inside(Dwarf_Die *scope, const char *outer_prefix, int depth)
{
    const char *name = dwarf_diename(scope);
    int tag = dwarf_tag(scope);
    if (tag == DW_TAG_namespace)
        return qualified(outer_prefix, name ?: "(anonymous namespace)");
    if (!name ||
        (tag != DW_TAG_class_type && tag != DW_TAG_structure_type && tag != DW_TAG_union_type))
        return NULL;
    if (!dwarf_hasattr(scope, DW_AT_specification) || depth == MAX_REFERENCES)
        return qualified(outer_prefix, name);
    AUTO_FREE char *declared_prefix = prefix_of(declaration_of(*scope), depth + 1);
    return qualified(declared_prefix, name);
}

static char *prefix_of(Dwarf_Die entry, int depth)
{
    Dwarf_Die scope, child;
    if (!dwarf_diecu(&entry, &scope, NULL, NULL))
        return NULL;
    int language = dwarf_srclang(&scope);
    if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11)
        return NULL;
    char *prefix = NULL;
    while (find_child_towards(&scope, &entry, &child)) {
        AUTO_FREE char *outer_prefix = prefix;
        scope = child;
        prefix = prefix_inside(&scope, outer_prefix, depth);
    }
    return prefix;
}

char *declared_name(Dwarf_Die *function)
{
    const char *name = text_of(function, DW_AT_name);
    if (!name)
        return NULL;
    AUTO_FREE char *prefix = prefix_of(declaration_of(*function), 0);
    return qualified(prefix, name);
}
