/* The mappings are a treap ordered by address, in which each node knows the widest gap below it. */
#include "bbcount/guest/space.h"

#include <search.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "support/lasting.h"
#include "support/map.h"
#include "support/memory.h"

struct node {
    struct mapping mapping;
    struct node *left, *right;
    uint64_t priority;
    uint64_t first, last, widest_gap; /* Of the subtree. */
    struct node *previous_of_object, *next_of_object;
};

/* Far deeper than a treap gets. */
#define MAX_DEPTH 256

static struct table {
    const struct table *itself;
    struct node *root;
    const struct mapping *latest_found; /* Most searches are for the same as the last. */
    struct map objects;                 /* To the first node of each. */
    uint64_t random, generation, code_generation;
    struct code_changes *code_changes;
} space = {.itself = &space};

static struct node *summarize(struct node *node)
{
    const struct node *left = node->left, *right = node->right;
    node->first = left ? left->first : node->mapping.start;
    node->last = right ? right->last : node->mapping.end;
    uint64_t below = left ? MAX(left->widest_gap, node->mapping.start - left->last) : 0;
    uint64_t above = right ? MAX(right->widest_gap, right->first - node->mapping.end) : 0;
    node->widest_gap = MAX(below, above);
    return node;
}

static void split(struct node *tree, uint64_t address, struct node **below, struct node **rest)
{
    if (!tree) {
        *below = *rest = NULL;
    } else if (tree->mapping.start < address) {
        split(tree->right, address, &tree->right, rest);
        *below = summarize(tree);
    } else {
        split(tree->left, address, below, &tree->left);
        *rest = summarize(tree);
    }
}

static struct node *join(struct node *below, struct node *above)
{
    if (!below || !above)
        return below ? below : above;
    if (below->priority > above->priority) {
        below->right = join(below->right, above);
        return summarize(below);
    }
    above->left = join(below, above->left);
    return summarize(above);
}

static struct node *without(struct node *tree, const struct node *node)
{
    if (tree == node)
        return join(tree->left, tree->right);
    if (node->mapping.start < tree->mapping.start)
        tree->left = without(tree->left, node);
    else
        tree->right = without(tree->right, node);
    return summarize(tree);
}

static void link_to_object(struct node *node)
{
    node->next_of_object = (struct node *)map_get(&space.objects, node->mapping.object);
    if (node->next_of_object)
        node->next_of_object->previous_of_object = node;
    map_put(&space.objects, node->mapping.object, (uint64_t)node);
}

static void unlink_from_object(const struct node *node)
{
    if (node->next_of_object)
        node->next_of_object->previous_of_object = node->previous_of_object;
    if (node->previous_of_object)
        node->previous_of_object->next_of_object = node->next_of_object;
    else if (node->next_of_object)
        map_put(&space.objects, node->mapping.object, (uint64_t)node->next_of_object);
    else
        map_remove(&space.objects, node->mapping.object);
}

static void note_change(const struct mapping *mapping)
{
    if (!(mapping->protection & PROT_EXEC) && !(mapping->flags & MAPPING_ELF))
        return;
    space.code_generation++;
    for (struct code_changes *each = space.code_changes; each; each = each->next)
        intervals_add(&each->ranges, mapping->start, mapping->end);
}

/* Knuth's linear congruential generator. */
static uint64_t next_priority(void)
{
    space.random = space.random * 6364136223846793005UL + 1442695040888963407UL;
    return space.random;
}

static void insert(struct mapping mapping)
{
    struct node *node = allocate(sizeof(*node));
    node->mapping = mapping;
    node->priority = next_priority();
    if (mapping.object)
        link_to_object(node);
    struct node *below, *above;
    split(space.root, mapping.start, &below, &above);
    space.root = join(join(below, summarize(node)), above);
    note_change(&mapping);
}

static struct mapping take(const struct mapping *mapping)
{
    struct node *node = (struct node *)mapping;
    struct mapping taken = *mapping;
    if (taken.object)
        unlink_from_object(node);
    space.root = without(space.root, node);
    space.latest_found = NULL;
    space.generation++;
    free(node);
    note_change(&taken);
    return taken;
}

const struct mapping *space_next(uint64_t address)
{
    const struct mapping *found = space.latest_found;
    if (found && found->start <= address && address < found->end)
        return found;
    found = NULL;
    for (const struct node *node = space.root; node;) {
        if (node->mapping.end <= address) {
            node = node->right;
            continue;
        }
        found = &node->mapping;
        node = found->start <= address ? NULL : node->left;
    }
    space.latest_found = found;
    return found;
}

const struct mapping *space_find(uint64_t address)
{
    const struct mapping *mapping = space_next(address);
    return mapping && mapping->start <= address ? mapping : NULL;
}

const struct mapping *space_first_of_object(uint64_t object)
{
    return (const struct mapping *)map_get(&space.objects, object);
}

const struct mapping *space_next_of_object(const struct mapping *mapping)
{
    return (const struct mapping *)((const struct node *)mapping)->next_of_object;
}

bool space_is_free(uint64_t start, uint64_t end)
{
    const struct mapping *mapping = space_next(start);
    return !mapping || mapping->start >= end || start >= end;
}

bool space_covers(uint64_t start, uint64_t end)
{
    while (start < end) {
        const struct mapping *mapping = space_find(start);
        if (!mapping)
            return false;
        start = mapping->end;
    }
    return true;
}

/* The tree holds every mapping that overlaps [from, to). */
static uint64_t highest_gap(const struct node *tree, uint64_t from, uint64_t to, uint64_t size)
{
    if (to < from || to - from < size)
        return 0;
    if (!tree)
        return to - size;
    if (tree->widest_gap < size && tree->first < from + size && tree->last > to - size)
        return 0;
    uint64_t found = highest_gap(tree->right, MAX(from, tree->mapping.end), to, size);
    return found ? found : highest_gap(tree->left, from, MIN(to, tree->mapping.start), size);
}

uint64_t space_highest_gap(uint64_t from, uint64_t to, uint64_t size)
{
    return highest_gap(space.root, from, to, size);
}

struct mapping mapping_at(const struct mapping *mapping, uint64_t start, uint64_t end)
{
    struct mapping part = *mapping;
    part.start = start;
    part.end = end;
    part.blob_offset = mapping->blob ? mapping->blob_offset + (start - mapping->start) : 0;
    part.offset = mapping->object ? mapping->offset + (start - mapping->start) : 0;
    part.real = mapping->real ? mapping->real + (start - mapping->start) : 0;
    part.shadow = mapping->shadow ? mapping->shadow + (start - mapping->start) : 0;
    return part;
}

bool space_first_part(uint64_t from, uint64_t to, struct mapping *part)
{
    const struct mapping *mapping = from < to ? space_next(from) : NULL;
    if (!mapping || mapping->start >= to)
        return false;
    *part = mapping_at(mapping, MAX(from, mapping->start), MIN(to, mapping->end));
    return true;
}

static int compare_names(const void *first, const void *second)
{
    return strcmp(first, second);
}

/* Equal names get one address. */
static const char *lasting_name(const char *name)
{
    static LASTING void *names;
    if (!name || !*name)
        return "";
    const char **found = tfind(name, &names, compare_names);
    if (!found)
        found = tsearch(format_text("%s", name), &names, compare_names);
    ASSERT(found);
    return *found;
}

static bool continues(const struct mapping *lower, const struct mapping *upper)
{
    struct mapping expected = mapping_at(lower, upper->start, upper->end);
    return expected.protection == upper->protection && expected.flags == upper->flags &&
           expected.blob == upper->blob && expected.blob_offset == upper->blob_offset &&
           expected.object == upper->object && expected.offset == upper->offset &&
           expected.name == upper->name && expected.real == upper->real &&
           expected.shadow == upper->shadow;
}

void space_add(const struct mapping *mapping)
{
    ASSERT(mapping->start < mapping->end);
    struct mapping added = mapping_at(mapping, mapping->start, mapping->end);
    added.name = lasting_name(added.name);
    space_remove(added.start, added.end);

    const struct mapping *below = space_find(added.start - 1);
    if (below && continues(below, &added))
        added = mapping_at(&added, take(below).start, added.end);
    const struct mapping *above = space_find(added.end);
    if (above && continues(&added, above))
        added.end = take(above).end;
    insert(added);
}

void space_remove(uint64_t start, uint64_t end)
{
    while (!space_is_free(start, end)) {
        struct mapping old = take(space_next(start));
        if (old.start < start)
            insert(mapping_at(&old, old.start, start));
        if (old.end > end)
            insert(mapping_at(&old, end, old.end));
    }
}

void space_protect(uint64_t start, uint64_t end, int protection)
{
    FOR_EACH_PART(part, start, end) {
        if (part.protection == protection)
            continue;
        part.protection = protection;
        space_add(&part);
    }
}

void space_move(uint64_t start, uint64_t end, uint64_t destination)
{
    space_remove(destination, destination + (end - start));
    FOR_EACH_PART(part, start, end) {
        struct mapping moved = part;
        moved.start += destination - start;
        moved.end += destination - start;
        space_add(&moved);
    }
    space_remove(start, end);
}

uint64_t space_generation(void)
{
    return space.generation;
}

uint64_t space_code_generation(void)
{
    return space.code_generation;
}

struct intervals *space_code_changes(struct code_changes *changes)
{
    if (!TAKE(changes->is_followed, true)) {
        changes->next = TAKE(space.code_changes, changes);
        intervals_add(&changes->ranges, 0, UINT64_MAX);
    }
    return &changes->ranges;
}

uint64_t space_table(void)
{
    return (uint64_t)&space;
}

static bool read_table(const struct other_space *other, struct table *table)
{
    return other->read(other->handle, other->table, table, sizeof(*table)) &&
           (uint64_t)table->itself == other->table;
}

bool space_is_at(const struct other_space *other)
{
    struct table table;
    return read_table(other, &table);
}

bool space_next_in(const struct other_space *other, uint64_t address, struct mapping *next)
{
    struct table table;
    const struct node *at = read_table(other, &table) ? table.root : NULL;
    bool is_found = false;
    for (int depth = 0; at && depth < MAX_DEPTH; depth++) {
        struct node node;
        if (!other->read(other->handle, (uint64_t)at, &node, sizeof(node)))
            return false;
        if (node.mapping.end > address) {
            *next = node.mapping;
            is_found = true;
        }
        at = node.mapping.end > address ? node.left : node.right;
    }
    return is_found;
}
